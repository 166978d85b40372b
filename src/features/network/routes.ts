import type { Server } from "node:http";
import type { Duplex } from "node:stream";
import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { networkPath, originView, requestHeader, serveNetworkRequest } from "../../proxy/wire.js";
import {
  type Entrance,
  fail,
  presentationErrors,
  type RunTokenRoutes,
  requireRunToken,
} from "../grants/run-token-routes.js";
import type { Network } from "./network.js";

const failure = z.object({
  ok: z.literal(false),
  error: z.object({ code: z.string() }),
  message: z.string().optional(),
});
const security = [{ runToken: [] }];

const listSchema = {
  operationId: "origins",
  summary: "List the origins that a run token's sandboxes declare.",
  security,
  response: { 200: z.object({ ok: z.literal(true), origins: z.array(originView) }), default: failure },
};

const sendSchema = {
  operationId: "network",
  summary: "Send one request to an origin, with its secret added. The bodies stream; the heads are in Txco- headers.",
  security,
  headers: z.looseObject({ [requestHeader]: z.string().describe("JSON: origin, method, path, and headers as pairs") }),
  response: {
    200: z.unknown().describe("The origin's body. Txco-Answer has its status and headers."),
    default: failure,
  },
};

/** Frees the sockets in the answered set from the listener's limit on how long a request may take to arrive. */
export function spareFromRequestTimeout(server: Server): WeakSet<Duplex> {
  const spared = new WeakSet<Duplex>();
  const listeners = server.listeners("clientError");
  server.removeAllListeners("clientError").on("clientError", (error: NodeJS.ErrnoException, socket) => {
    if (error.code === "ERR_HTTP_REQUEST_TIMEOUT" && spared.has(socket)) return;
    for (const listener of listeners) listener(error, socket);
  });
  return spared;
}

/** A request hands nothing over, so these take a workspace command's token too. */
export function networkRoutes(
  app: FastifyInstance,
  routes: RunTokenRoutes,
  network: Network,
  via: Entrance["via"],
): void {
  const onRequest = requireRunToken(routes, { via, purposes: ["exec", "handover"] }, "refused");
  const errorHandler = presentationErrors(routes, "a request through the network could not be decided");
  // An upload that was allowed takes as long as it needs, provided that it keeps moving.
  const uploading = spareFromRequestTimeout(app.server);

  app.get(networkPath, { schema: listSchema, onRequest, errorHandler }, async (request, reply) => {
    const origins = await network.origins(request.bearer);
    return origins === undefined ? fail(reply, 403, "refused") : { ok: true, origins };
  });

  app.register(async (scope) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", (_request, _body, done) => done(null));
    scope.post(networkPath, { schema: sendSchema, onRequest, errorHandler }, async (request, reply) => {
      const { socket } = request.raw;
      reply.hijack();
      reply.raw.on("close", () => uploading.delete(socket));
      return serveNetworkRequest(request.raw, reply.raw, (asked, proceed) =>
        network.send(request.bearer, asked, () => {
          uploading.add(socket);
          proceed();
        }),
      );
    });
  });
}
