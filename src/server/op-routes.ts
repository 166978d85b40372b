import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { handOverOp } from "../features/grants/run-grant-ops.js";
import { describeOp, tenantParams } from "../runtime/http-ops.js";
import { type AnyOp, invokeOp, type OpRequest } from "../runtime/op.js";
import type { Tenants } from "../runtime/tenants.js";
import { bodyBytesMax } from "./listener.js";

const runParams = tenantParams.extend({ id: z.string() });

function opRequest({ tenant, caller, headers }: FastifyRequest): OpRequest {
  return { tenant, caller, idempotencyKey: headers["idempotency-key"]?.toString() };
}

export function opRoutes(scope: FastifyInstance, tenants: Tenants, ops: Readonly<Record<string, AnyOp>>): void {
  for (const [name, op] of Object.entries(ops)) {
    const options = { schema: describeOp(name, op), config: { op: name }, bodyLimit: op.bodyBytesMax ?? bodyBytesMax };
    scope.post(`/ops/${name}`, options, (request) =>
      invokeOp(tenants, name, op, request.body ?? {}, opRequest(request)),
    );
  }
  const name = "delegate/token";
  const schema = { ...describeOp(name, handOverOp), params: runParams, body: z.object({}) };
  scope.post("/runs/:id/token", { schema, config: { op: name } }, (request) =>
    invokeOp(tenants, name, handOverOp, request.params, opRequest(request)),
  );
}
