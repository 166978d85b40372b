import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { stackName } from "../events/names.js";
import { isSeatToken, seatActor } from "../features/agents/seats.js";
import { actorOf, findCredential } from "../features/identity/authentication.js";
import type { Caller } from "../ledger/batch.js";
import { Refused } from "../ledger/errors.js";
import type { Chassis } from "../runtime/chassis.js";
import { parseParams } from "../runtime/op.js";

declare module "fastify" {
  interface FastifyRequest {
    /** On routes under `/v1/tenants/{tenant}`: who is calling, and the tenant named. */
    caller: Caller;
    tenant: string;
  }
}

export const tenantParams = z.object({ tenant: z.string() });
export const stackQuery = z.object({ stack: stackName.optional().describe("The stack to act as") });

/** Makes every route of `scope` need a credential. It is checked before the body is read. */
export function requireCredential(scope: FastifyInstance, chassis: Chassis): void {
  scope.decorateRequest("caller");
  scope.decorateRequest("tenant", "");
  scope.addHook("onRequest", async (request: FastifyRequest, reply) => {
    reply.header("txco-rid", request.id).header("cache-control", "no-store");
    const { tenant } = tenantParams.parse(request.params);
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    request.tenant = tenant;
    if (isSeatToken(token)) {
      request.caller = { rid: request.id, actor: await seatActor(await chassis.tenants.find(tenant), token) };
      return;
    }
    const credential = await findCredential(chassis.tenants, tenant, token);
    if (credential === undefined) {
      throw new Refused(
        "unauthorized",
        "the credential is missing, unknown to this tenant, revoked or expired; check TXCO_TOKEN and --tenant",
      );
    }
    request.caller = { rid: request.id, actor: actorOf(credential, parseParams(stackQuery, request.query).stack) };
  });
}
