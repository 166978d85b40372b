import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { capabilityRoute } from "../features/capabilities/route.js";
import { runGrantHeader } from "../features/grants/run-token-routes.js";
import { issuerRoutes } from "../features/issuer/routes.js";
import { webRequestOf } from "../features/stacks/web/request.js";
import { MalformedResponse, sendWebResponse } from "../features/stacks/web/response.js";
import { runWebRequest, type WebNeeds } from "../features/stacks/web/run.js";
import { SecretBytes } from "../keys/secret-bytes.js";
import { Refused } from "../ledger/errors.js";
import type { Chassis } from "../runtime/chassis.js";
import { refusalFor } from "../runtime/http-errors.js";
import { retryAfterSeconds } from "../runtime/rates.js";
import type { Features } from "./features.js";
import { bodyBytesMax, createListener } from "./listener.js";
import type { Tls } from "./tls.js";

/** Anyone may be asking, so these say nothing of tenants, stacks or the store. The log has the cause. */
const failures = {
  bad_request: { status: 400, message: "the request is not well-formed HTTP" },
  not_found: { status: 404, message: "no stack answers this request" },
  too_large: { status: 413, message: `the request's body is over the limit of ${bodyBytesMax} bytes` },
  rate_limited: { status: 429, message: "too many requests came from this address; try again shortly" },
  run_failed: { status: 500, message: "the stack failed" },
  unavailable: { status: 503, message: "the chassis cannot answer now; try again shortly" },
  timeout: { status: 504, message: "the stack did not answer in time" },
};

function fail(reply: FastifyReply, code: keyof typeof failures): FastifyReply {
  const { status, message } = failures[code];
  return reply.code(status).type("application/json").send({ error: { code, message } });
}

function webInlet(scope: FastifyInstance, chassis: Chassis, web: WebNeeds): void {
  const failLoudly = (reply: FastifyReply, code: keyof typeof failures, cause: string): FastifyReply => {
    chassis.log.warn({ rid: reply.request.id, cause }, "a web request was not answered");
    return fail(reply, code);
  };

  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  scope.setErrorHandler((error: Error & { statusCode?: number }, request, reply) => {
    if (error instanceof MalformedResponse) return failLoudly(reply, "run_failed", error.message);
    if (error.statusCode === 413) return fail(reply, "too_large");
    const { code, message } = refusalFor(chassis.log, error, request);
    if (code === "rate_limited") return fail(reply.header("retry-after", retryAfterSeconds), code);
    if (code === "invalid_arg") return fail(reply, "bad_request");
    if (code === "not_found" || code === "no_tenant") return fail(reply, "not_found");
    return failLoudly(reply, "unavailable", message);
  });

  scope.all("/*", async (request: FastifyRequest, reply) => {
    reply.header("txco-rid", request.id).header("x-content-type-options", "nosniff");
    if (!chassis.ready) throw new Refused("unavailable", "this node is starting or stopping");
    const token = request.headers[runGrantHeader]?.toString();
    const runToken = token ? new SecretBytes(Buffer.from(token)) : undefined;
    const end = await runWebRequest(web, { rid: request.id, req: webRequestOf(request), runToken });
    if (end.outcome === "done") return sendWebResponse(reply, end.envelope);
    if (end.outcome === "stopped") return fail(reply, "unavailable");
    return failLoudly(reply, end.outcome === "timeout" ? "timeout" : "run_failed", end.message);
  });
}

/** Serves capability calls and the issuers' documents, and gives every other request to the stacks. */
export function webListener(chassis: Chassis, features: Features, tls: Tls | undefined): FastifyInstance {
  const app = createListener(chassis, "web", tls);
  capabilityRoute(app, features.runTokenRoutes, features, "http");
  issuerRoutes(app, chassis.tenants, chassis.settings.issuerUrl);
  const web = { tenants: chassis.tenants, runs: features.runs, webStack: chassis.settings.webStack };
  app.register(async (scope) => webInlet(scope, chassis, web));
  return app;
}
