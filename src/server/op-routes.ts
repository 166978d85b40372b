import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { issueRunToken } from "../features/grants/run-tokens.js";
import type { Chassis } from "../runtime/chassis.js";
import { defineOp, invokeOp, type Op, type OpRequest } from "../runtime/op.js";
import { apiOps } from "./api.js";
import { stackQuery, tenantParams } from "./bearer-auth.js";
import { bodyBytesMax } from "./listener.js";

const errorAnswer = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
const runParams = tenantParams.extend({ id: z.string() });

/** Kept out of the table of ops, so that no rule can ever hold a token. */
const handOver = defineOp({
  summary: "Sign a token for a live run grant, for work that the caller starts.",
  callers: ["admin", "stack", "runner"],
  params: z.object({ id: z.string().max(64) }),
  result: z.object({ token: z.string() }),
  async run({ id }, { tenant, caller, stack }) {
    const { token } = await issueRunToken(tenant, caller, { stack, id, purpose: "handover" });
    return { token: token.reveal().toString() };
  },
});

/** How OpenAPI shows an op's route. */
function describeOp(name: string, op: Omit<Op, "run">): object {
  return {
    operationId: name,
    tags: [name.split("/")[0]],
    summary: op.summary,
    description: `Roles: ${op.callers.filter((caller) => caller !== "rule").join(", ")}.`,
    security: [{ credential: [] }],
    params: tenantParams,
    querystring: stackQuery,
    body: op.params,
    response: { 200: op.result, default: errorAnswer },
  };
}

export const jsonLinesType = "application/x-ndjson";

/** For a route that answers with one `result` on each line, which OpenAPI models as an array of them. */
export function describeJsonLinesOp(name: string, op: Omit<Op, "run">): object {
  const lines = {
    description: "One JSON value on each line",
    content: { [jsonLinesType]: { schema: z.array(op.result) } },
  };
  return { ...describeOp(name, op), response: { 200: lines, default: errorAnswer } };
}

function opRequest(chassis: Chassis, { tenant, caller, headers }: FastifyRequest): OpRequest {
  return { chassis, tenant, caller, idempotencyKey: headers["idempotency-key"]?.toString() };
}

export function registerOps(scope: FastifyInstance, chassis: Chassis, table: Record<string, Op>): void {
  for (const [name, op] of Object.entries(table)) {
    const options = { schema: describeOp(name, op), config: { op: name }, bodyLimit: op.bodyBytesMax ?? bodyBytesMax };
    scope.post(`/ops/${name}`, options, (request) => invokeOp(op, request.body ?? {}, opRequest(chassis, request)));
  }
}

export function opRoutes(scope: FastifyInstance, chassis: Chassis): void {
  registerOps(scope, chassis, apiOps);
  const name = "delegate/token";
  const schema = { ...describeOp(name, handOver), params: runParams, body: z.object({}) };
  scope.post("/runs/:id/token", { schema, config: { op: name } }, (request) =>
    invokeOp(handOver, request.params, opRequest(chassis, request)),
  );
}
