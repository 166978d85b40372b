import type { FastifyInstance, onRequestHookHandler, onResponseHookHandler } from "fastify";
import { type Rate, takesAccessAway } from "../runtime/rates.js";

/** A node must not look dead because its monitor shares an address with a flood. */
const probes = ["/healthz", "/readyz", "/metrics"];
/** These are counted apart, so that bad tokens cannot lock out the good ones that come through the same proxy. */
const turnedAway = [400, 401, 403, 429];

/** Holds each address to its rate, on each route of `app` that takes neither a credential nor a run token. */
export function limitAnonymousRoutes(app: FastifyInstance, rate: Rate): void {
  app.addHook("onRoute", (route) => {
    const { url, schema = {} } = route;
    if ("security" in schema || probes.includes(url) || takesAccessAway(url)) return;
    const check: onRequestHookHandler = ({ ip }, _reply, done) => done(rate.refusalOf(`${ip} ${url}`));
    const count: onResponseHookHandler = ({ ip }, { statusCode }, done) => {
      if (!turnedAway.includes(statusCode)) rate.count(`${ip} ${url}`);
      done();
    };
    route.onRequest = [check, route.onRequest ?? []].flat();
    route.onResponse = [count, route.onResponse ?? []].flat();
  });
}
