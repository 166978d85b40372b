import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import { handOverOp } from "../features/grants/run-grant-ops.js";
import { describeOp, tenantParams } from "../runtime/http-ops.js";
import { type AnyOp, invokeOp, type OpRequest } from "../runtime/op.js";
import type { Tenants } from "../runtime/tenants.js";
import { jsonAnswer } from "./json-bodies.js";
import { bodyBytesMax } from "./listener.js";

const runParams = tenantParams.extend({ id: z.string() });

function closing({ raw }: FastifyReply): AbortSignal {
  const closed = new AbortController();
  if (raw.destroyed) closed.abort();
  raw.once("close", () => closed.abort());
  return closed.signal;
}

function opRequest({ tenant, caller, headers }: FastifyRequest, reply: FastifyReply): OpRequest {
  return { tenant, caller, idempotencyKey: headers["idempotency-key"]?.toString(), hangUp: () => closing(reply) };
}

export function opRoutes(scope: FastifyInstance, tenants: Tenants, ops: Readonly<Record<string, AnyOp>>): void {
  for (const [name, op] of Object.entries(ops)) {
    const options = { schema: describeOp(name, op), config: { op: name }, bodyLimit: op.bodyBytesMax ?? bodyBytesMax };
    scope.post(`/ops/${name}`, options, async (request, reply) =>
      jsonAnswer(reply, await invokeOp(tenants, name, op, request.body ?? {}, opRequest(request, reply))),
    );
  }
  const name = "delegate/token";
  const schema = { ...describeOp(name, handOverOp), params: runParams, body: z.object({}) };
  scope.post("/runs/:id/token", { schema, config: { op: name } }, (request, reply) =>
    invokeOp(tenants, name, handOverOp, request.params, opRequest(request, reply)),
  );
}
