import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import * as z from "zod";
import type { TokenPurpose } from "../../events/grants/grants.js";
import type { Presentation, Via } from "../../events/grants/requests.js";
import { refusalFor } from "../../runtime/http-errors.js";
import type { Metrics } from "../../runtime/metrics.js";
import type { Requester } from "../../runtime/op.js";
import { type Rates, retryAfterSeconds } from "../../runtime/rates.js";
import { LeaseUnavailable } from "../leases/issuing.js";
import type { RunTokens } from "./run-tokens.js";

declare module "fastify" {
  interface FastifyRequest {
    /** On routes that take a run token: the work that it names. */
    bearer: Bearer;
  }
}

export const runGrantHeader = "txco-run-grant";

/** A listener's side of a presentation: how it is recorded, and which tokens it takes. */
export interface Entrance {
  readonly via: Via;
  readonly purposes: readonly TokenPurpose[];
}

export interface Bearer {
  readonly requester: Requester;
  readonly presentation: Presentation;
}

/** What the routes that take a run token share. */
export interface RunTokenRoutes {
  readonly tokens: RunTokens;
  readonly rates: Rates;
  readonly metrics: Pick<Metrics, "requests" | "forgedTokens">;
  readonly log: Logger;
}

/** The work that a request's run token names. A forged token belongs to no tenant: it is only counted and logged. */
async function runBearer(
  { tokens, rates, metrics, log }: RunTokenRoutes,
  request: FastifyRequest,
  entrance: Entrance,
): Promise<Bearer | undefined> {
  const genuine = await tokens.verify(request.headers[runGrantHeader]?.toString() ?? "");
  if (genuine === undefined) {
    metrics.forgedTokens.inc();
    const flood = rates.address.take(request.ip);
    if (flood !== undefined) throw flood;
    log.warn({ rid: request.id }, "a run token was missing, or did not verify");
    return undefined;
  }
  const { tenant, claims } = genuine;
  const excess = rates.grant.take(claims.grant);
  if (excess !== undefined) throw excess;
  if (!entrance.purposes.includes(claims.purpose)) {
    log.warn({ rid: request.id, grant: claims.grant }, "a workspace command's token came to the wrong listener");
    return undefined;
  }
  return {
    requester: { tenant, caller: { rid: request.id, actor: { kind: "run", id: claims.grant } } },
    presentation: { grant: claims.grant, via: entrance.via, token_id: claims.jti },
  };
}

const noBearerStatus = { unauthorized: 401, refused: 403 };

/** The `onRequest` hook of such a route. It sets `request.bearer`, or answers with `code` before the body is read. */
export function requireRunToken(
  routes: RunTokenRoutes,
  entrance: Entrance,
  code: keyof typeof noBearerStatus,
): (request: FastifyRequest, reply: FastifyReply) => Promise<unknown> {
  return async (request, reply) => {
    const bearer = await runBearer(routes, request, entrance);
    if (bearer === undefined) return reply.send(fail(reply, noBearerStatus[code], code));
    request.bearer = bearer;
    return undefined;
  };
}

export const failureSchema = z.object({
  ok: z.literal(false),
  error: z.object({ code: z.string(), message: z.string().optional() }),
});

/** The answer of such a route, when it is not a success. */
export function fail(reply: FastifyReply, status: number, code: string, message?: string): object {
  return failWith(reply, { status, error: { code, message } });
}

export function failWith(
  reply: FastifyReply,
  { status, error, headers = {} }: { status: number; error: object; headers?: Record<string, string> },
): object {
  reply.code(status).headers(headers);
  return { ok: false, error };
}

/** The error handler of such a route. Work learns of its own mistakes, and the log of everything else. */
export function presentationErrors(
  { metrics, log }: RunTokenRoutes,
  logged: string,
): (error: unknown, request: FastifyRequest, reply: FastifyReply) => void {
  return (error, request, reply) => {
    const { code, message } = refusalFor(log, error, request);
    if (code === "invalid_arg") return void reply.send(fail(reply, 400, "bad_request", message));
    if (code === "rate_limited")
      return void reply.send(fail(reply.header("retry-after", retryAfterSeconds), 429, code, message));
    metrics.requests.inc({ outcome: "unavailable" });
    log.warn({ rid: request.id, cause: message }, logged);
    reply.send(fail(reply, 503, "unavailable", error instanceof LeaseUnavailable ? message : undefined));
  };
}
