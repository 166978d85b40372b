import type {} from "fastify";
import * as z from "zod";
import { stackName } from "../events/names.js";
import type { Caller } from "../ledger/batch.js";
import type { OpSignature } from "./op.js";

declare module "fastify" {
  interface FastifyRequest {
    /** On routes that take a credential: who is calling, and the tenant named. */
    caller: Caller;
    tenant: string;
  }
}

export const tenantParams = z.object({ tenant: z.string() });
export const stackQuery = z.object({ stack: stackName.optional().describe("The stack to act as") });
export const errorAnswer = z.object({
  error: z.object({
    code: z.string(),
    message: z.string(),
    approval: z.string().optional().describe("The approval that a held mint waits for"),
  }),
});

/** How OpenAPI shows an op's route. */
export function describeOp(name: string, op: OpSignature): object {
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
export function describeJsonLinesOp(name: string, op: OpSignature): object {
  const lines = {
    description: "One JSON value on each line",
    content: { [jsonLinesType]: { schema: z.array(op.result) } },
  };
  return { ...describeOp(name, op), response: { 200: lines, default: errorAnswer } };
}
