import type { FastifyInstance, FastifyRequest } from "fastify";
import { isSeatToken, seatActor } from "../features/agents/seats.js";
import {
  type Authenticator,
  actorOf,
  isUsable,
  turnAwayUnusable,
  unknownCredential,
} from "../features/identity/authentication.js";
import { stackQuery, tenantParams } from "../runtime/http-ops.js";
import { parseParams } from "../runtime/op.js";
import { type Rate, takesAccessAway } from "../runtime/rates.js";
import type { Tenants } from "../runtime/tenants.js";

/** Makes every route of `scope` need a credential. One that cannot be used is turned away before the body is read. */
export function requireCredential(
  scope: FastifyInstance,
  tenants: Tenants,
  authenticator: Authenticator,
  rate: Rate,
): void {
  const holdToRate = ({ caller }: FastifyRequest, exempt: boolean): void => {
    const refusal = exempt ? undefined : rate.take(caller.actor.id ?? "");
    if (refusal !== undefined) throw refusal;
  };
  scope.addHook("onRequest", async (request: FastifyRequest, reply) => {
    const rid = request.id;
    reply.header("txco-rid", rid).header("cache-control", "no-store");
    const { tenant } = tenantParams.parse(request.params);
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const { op = "" } = request.routeOptions.config;
    request.tenant = tenant;
    if (isSeatToken(token)) {
      request.caller = { rid, actor: await seatActor(await tenants.find(tenant), token) };
      return holdToRate(request, takesAccessAway(op));
    }
    const proven = await authenticator.prove(tenant, token);
    if (proven === undefined) throw unknownCredential();
    request.caller = { rid, actor: actorOf(proven.credential) };
    holdToRate(request, takesAccessAway(op) && isUsable(proven, tenant));
    await turnAwayUnusable(proven, tenant, request.caller, op);
    request.caller = { rid, actor: actorOf(proven.credential, parseParams(stackQuery, request.query).stack) };
  });
}
