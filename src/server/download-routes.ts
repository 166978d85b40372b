import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { exportDownload } from "../audit/ops/export.js";
import { reportDownload } from "../audit/ops/report.js";
import { backupDownload } from "../features/tenants/backup-download.js";
import type { Chassis } from "../runtime/chassis.js";
import type { Download } from "../runtime/download.js";
import { invokeOp } from "../runtime/op.js";
import { describeJsonLinesOp, jsonLinesType } from "./op-routes.js";

/** A reader that has stopped reading would otherwise hold its thread for ever. */
const stalledMsMax = 120_000;

const downloads: Record<string, Download> = {
  "ledger/backup": backupDownload,
  "ledger/export": exportDownload,
  "audit/report": reportDownload,
};

/** A failure after the first byte breaks the connection, so that no reader takes a part for the whole. */
export function sendDownload(reply: FastifyReply, { headers = {}, lines }: z.output<Download["result"]>): FastifyReply {
  return reply
    .headers(headers)
    .type(jsonLinesType)
    .send(Readable.from(lines, { objectMode: false }));
}

export function downloadRoutes(scope: FastifyInstance, chassis: Chassis): void {
  for (const [name, op] of Object.entries(downloads)) {
    const schema = describeJsonLinesOp(name, { ...op, result: z.looseObject({}) });
    scope.post(`/${name}`, { schema, config: { op: name } }, async ({ tenant, caller, body }, reply) => {
      const download = await invokeOp(op, body ?? {}, { chassis, tenant, caller });
      reply.raw.setTimeout(stalledMsMax, () => reply.raw.destroy());
      return sendDownload(reply, download);
    });
  }
}
