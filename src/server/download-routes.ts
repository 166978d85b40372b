import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply } from "fastify";
import * as z from "zod";
import type { Downloaded } from "../runtime/download.js";
import { describeJsonLinesOp, jsonLinesType } from "../runtime/http-ops.js";
import { invokeOp } from "../runtime/op.js";
import type { Tenants } from "../runtime/tenants.js";
import type { Features } from "./features.js";

/** A reader that has stopped reading would otherwise hold its thread for ever. */
const stalledMsMax = 120_000;

/** A failure after the first byte breaks the connection, so that no reader takes a part for the whole. */
export function sendDownload(reply: FastifyReply, { headers = {}, lines }: Downloaded): FastifyReply {
  return reply
    .headers(headers)
    .type(jsonLinesType)
    .send(Readable.from(lines, { objectMode: false }));
}

export function downloadRoutes(scope: FastifyInstance, tenants: Tenants, downloads: Features["downloads"]): void {
  for (const [name, op] of Object.entries(downloads)) {
    const schema = describeJsonLinesOp(name, { ...op, result: z.looseObject({}) });
    scope.post(`/${name}`, { schema, config: { op: name } }, async ({ tenant, caller, body }, reply) => {
      const download = await invokeOp(tenants, name, op, body ?? {}, { tenant, caller });
      reply.raw.setTimeout(stalledMsMax, () => reply.raw.destroy());
      return sendDownload(reply, download);
    });
  }
}
