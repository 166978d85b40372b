import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { TokenPurpose } from "../../events/grants/grants.js";
import type { Presentation, Via } from "../../events/grants/requests.js";
import { refusalFor } from "../../runtime/http-errors.js";
import type { Metrics } from "../../runtime/metrics.js";
import type { Requester } from "../../runtime/op.js";
import type { RunTokens } from "./run-tokens.js";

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
  readonly metrics: Pick<Metrics, "requests" | "forgedTokens">;
  readonly log: Logger;
}

/** The work that a request's run token names. A forged token belongs to no tenant: it is only counted and logged. */
export async function runBearer(
  { tokens, metrics, log }: RunTokenRoutes,
  request: FastifyRequest,
  entrance: Entrance,
): Promise<Bearer | undefined> {
  const genuine = await tokens.verify(request.headers[runGrantHeader]?.toString() ?? "");
  if (genuine === undefined) {
    metrics.forgedTokens.inc();
    log.warn({ rid: request.id }, "a run token was missing, or did not verify");
    return undefined;
  }
  const { tenant, claims } = genuine;
  if (!entrance.purposes.includes(claims.purpose)) {
    log.warn({ rid: request.id, grant: claims.grant }, "a workspace command's token came to the wrong listener");
    return undefined;
  }
  return {
    requester: { tenant, caller: { rid: request.id, actor: { kind: "run", id: claims.grant } } },
    presentation: { grant: claims.grant, via: entrance.via, token_id: claims.jti },
  };
}

/** The answer of such a route, when it is not a success. */
export function fail(reply: FastifyReply, status: number, code: string, message?: string): object {
  reply.code(status);
  return { ok: false, error: { code, message } };
}

/** The error handler of such a route. Work learns of its own mistakes, and the log of everything else. */
export function presentationErrors(
  { metrics, log }: RunTokenRoutes,
  logged: string,
): (error: unknown, request: FastifyRequest, reply: FastifyReply) => void {
  return (error, request, reply) => {
    const { code, message } = refusalFor(log, error, request);
    if (code === "invalid_arg") return void reply.send(fail(reply, 400, "bad_request", message));
    metrics.requests.inc({ outcome: "unavailable" });
    log.warn({ rid: request.id, cause: message }, logged);
    reply.send(fail(reply, 503, "unavailable"));
  };
}
