import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { RefusalCode } from "../commands/decision.js";
import { Refused } from "../ledger/errors.js";
import { asRefused, errorCode } from "./op.js";
import { retryAfterSeconds } from "./rates.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The op, or `family/verb` name, whose family prefixes this route's error codes. */
    op?: string;
  }
}

const statusOf: Record<RefusalCode, number> = {
  invalid_arg: 400,
  no_stack: 400,
  unauthorized: 401,
  forbidden: 403,
  not_owner: 403,
  user_disabled: 403,
  exceeds_standing: 403,
  exceeds_parent: 403,
  not_found: 404,
  no_sandbox: 404,
  no_tenant: 404,
  approval_required: 409,
  conflict: 409,
  depth: 409,
  not_live: 409,
  parent_not_live: 409,
  stale_generation: 409,
  too_many: 409,
  run_failed: 422,
  rate_limited: 429,
  disabled: 503,
  store: 503,
  unavailable: 503,
};

/** What a caller is told of any error. One that nothing foresaw is logged, and says no more than its request's id. */
export function refusalFor(log: Logger, error: unknown, request: FastifyRequest): Refused {
  const refused = asRefused(error);
  if (refused !== undefined) return refused;
  const status = error instanceof Error && "statusCode" in error ? Number(error.statusCode) : 500;
  if (status === 413) {
    return new Refused(
      "invalid_arg",
      `the request's body is over the limit of ${request.routeOptions.bodyLimit} bytes`,
    );
  }
  if (status < 500) return new Refused("invalid_arg", "the request is not well-formed HTTP with a JSON body");
  log.error({ rid: request.id, err: error }, "a request failed unexpectedly");
  return new Refused("unavailable", `the chassis failed; its log has the cause, under ${request.id}`);
}

export function answerError(log: Logger, error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const refused = refusalFor(log, error, request);
  const { op } = request.routeOptions.config;
  const code = op === undefined ? refused.code : errorCode(op, refused);
  if (refused.rid !== undefined) reply.header("txco-rid", refused.rid);
  if (refused.code === "rate_limited") reply.header("retry-after", retryAfterSeconds);
  if (refused.code === "unauthorized") reply.header("www-authenticate", "Bearer");
  return reply
    .code(statusOf[refused.code])
    .type("application/json")
    .send({ error: { code, message: refused.message, approval: refused.approval } });
}
