import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Chassis } from "../chassis/chassis.js";
import type { BackupJob } from "../chassis/maintenance/backup.js";
import { adminOnly, defineOp, invokeOp } from "../chassis/op.js";
import { noParams } from "../chassis/ops/shapes.js";
import { accept } from "../commands/decision.js";
import { fromThread } from "../system/thread.js";
import { describeOp } from "./op-routes.js";

const name = "ledger/backup";

const backup = defineOp({
  summary: "Stream every ledger, with its sealed values and wrapped keys, for `txco ledger backup` to write.",
  callers: adminOnly,
  ledger: "system",
  params: noParams,
  result: z.custom<AsyncIterable<string>>(),
  async run(_params, context) {
    const { storage, stopping } = context.chassis;
    await context.submit(() => accept([{ type: "BackupRequested", data: {} }], () => undefined));
    const job: BackupJob = { storeUrl: storage.storeUrl, master: storage.master, headsFolder: storage.folder.heads };
    // In a thread, so that releases keep flowing.
    return fromThread<string>("chassis/maintenance/backup-thread.js", job, stopping);
  },
});

export function backupRoute(scope: FastifyInstance, chassis: Chassis): void {
  const schema = describeOp(name, { ...backup, result: z.string() });
  scope.post(`/${name}`, { schema, config: { op: name } }, async ({ tenant, caller, body }, reply) => {
    const lines = await invokeOp(backup, body ?? {}, { chassis, tenant, caller });
    return reply.type("application/x-ndjson").send(Readable.from(lines, { objectMode: false }));
  });
}
