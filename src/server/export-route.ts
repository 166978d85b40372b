import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Chassis } from "../chassis/chassis.js";
import { defineOp, invokeOp, reviewers } from "../chassis/op.js";
import { noParams } from "../chassis/ops/shapes.js";
import { headAfter, scannerOf, signHead } from "./ledger-ops.js";
import { describeOp } from "./op-routes.js";

const name = "ledger/export";

const exporting = defineOp({
  summary: "Stream every event as JSON Lines. The headers Txco-Checkpoint (in base64) and Txco-Key vouch for them.",
  callers: reviewers,
  ledger: "any",
  params: noParams,
  result: z.object({ checkpoint: z.string(), key: z.string(), lines: z.custom<AsyncIterable<string>>() }),
  async run(_params, context) {
    const { ledger } = context.tenant;
    const head = await headAfter(context, { type: "LedgerExported", data: {} });
    return { ...signHead(ledger, head), lines: scannerOf(context.chassis).lines(ledger, head) };
  },
});

export function exportRoute(scope: FastifyInstance, chassis: Chassis): void {
  const schema = describeOp(name, { ...exporting, result: z.string() });
  scope.post(`/${name}`, { schema, config: { op: name } }, async ({ tenant, caller, body }, reply) => {
    const { checkpoint, key, lines } = await invokeOp(exporting, body ?? {}, { chassis, tenant, caller });
    return reply
      .headers({ "txco-checkpoint": Buffer.from(checkpoint).toString("base64"), "txco-key": key })
      .type("application/x-ndjson")
      .send(Readable.from(lines, { objectMode: false }));
  });
}
