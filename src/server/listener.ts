import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { Refused } from "../ledger/errors.js";
import type { Chassis } from "../runtime/chassis.js";
import { answerError } from "../runtime/http-errors.js";
import type {} from "../runtime/http-ops.js";
import { noteConnection } from "../system/arrivals.js";
import { newId } from "../system/ids.js";
import { limitAnonymousRoutes } from "./anonymous-rate.js";
import { parseJsonBody } from "./json-bodies.js";
import type { Tls } from "./tls.js";

export const bodyBytesMax = 1024 * 1024;
const requestArrivalMsMax = 60_000;

/** What every listener shares: request ids, JSON bodies, errors, and one log line a request. */
export function createListener(chassis: Chassis, name: string, tls?: Tls): FastifyInstance {
  const options = {
    bodyLimit: bodyBytesMax,
    requestTimeout: requestArrivalMsMax,
    routerOptions: { maxParamLength: 600 },
    return503OnClosing: false,
    genReqId: () => newId("rid"),
    // Fastify's own answer quotes the URL, which may hold a secret.
    frameworkErrors: (_error: Error, _request: FastifyRequest, reply: FastifyReply) =>
      void reply
        .code(400)
        .send({ error: { code: "invalid_arg", message: "the request's URL is malformed or too long" } }),
  };
  // The HTTPS instance differs only in the type of its raw server, which nothing here uses.
  const app = (tls === undefined ? Fastify(options) : Fastify({ ...options, https: tls })) as FastifyInstance;

  app.server.on("connection", noteConnection);

  // Schemas on routes are for OpenAPI. Input is parsed once, by the op that takes it.
  app.setValidatorCompiler(() => () => true);
  app.setSerializerCompiler(() => JSON.stringify);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/json", { parseAs: "string" }, parseJsonBody);
  app.addContentTypeParser("*", { parseAs: "string" }, parseJsonBody);
  const { address } = chassis.rates;
  limitAnonymousRoutes(app, address);
  app.setErrorHandler((error, request, reply) => {
    const unproven = error instanceof Refused && error.code === "unauthorized" && request.caller === undefined;
    return answerError(chassis.log, (unproven && address.take(request.ip)) || error, request, reply);
  });
  app.setNotFoundHandler((_request, reply) =>
    reply.code(404).send({ error: { code: "no_route", message: "there is no such route; see /openapi.json" } }),
  );

  app.decorateRequest("caller");
  app.decorateRequest("bearer");
  const log = chassis.log.child({ listener: name });
  app.addHook("onResponse", (request: FastifyRequest, reply: FastifyReply, done) => {
    // The route's pattern stands in for the URL, which a caller could have put anything in.
    const route = request.routeOptions.url;
    const credential = request.caller?.actor.id;
    log.info(
      { rid: request.id, route, credential, status: reply.statusCode, ms: Math.round(reply.elapsedTime) },
      "request",
    );
    done();
  });
  return app;
}
