import type { FastifyReply, FastifyRequest } from "fastify";
import type { Chassis } from "../runtime/chassis.js";
import { refusalFor } from "../runtime/http-errors.js";

/** The answer of a route that takes a run token, when it is not a success. */
export function fail(reply: FastifyReply, status: number, code: string, message?: string): object {
  reply.code(status);
  return { ok: false, error: { code, message } };
}

/** The error handler of such a route. Work learns of its own mistakes, and the log of everything else. */
export function presentationErrors(
  chassis: Chassis,
  logged: string,
): (error: unknown, request: FastifyRequest, reply: FastifyReply) => void {
  return (error, request, reply) => {
    const { code, message } = refusalFor(chassis.log, error, request);
    if (code === "invalid_arg") return void reply.send(fail(reply, 400, "bad_request", message));
    chassis.metrics.requests.inc({ outcome: "unavailable" });
    chassis.log.warn({ rid: request.id, cause: message }, logged);
    reply.send(fail(reply, 503, "unavailable"));
  };
}
