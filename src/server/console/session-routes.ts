import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import { isReviewer } from "../../commands/identity/identities.js";
import type { Actor } from "../../events/fields.js";
import { tenantName } from "../../events/names.js";
import { actorOf, turnAwayUnusable } from "../../features/identity/authentication.js";
import { Refused } from "../../ledger/errors.js";
import { invokeOp, parseParams, reviewers } from "../../runtime/op.js";
import type { Tenants } from "../../runtime/tenants.js";
import type { Features } from "../features.js";
import { type ConsoleSession, type ConsoleSessions, randomSecret, sessionMs } from "./sessions.js";
import { flowEnd, flowStart, type SingleSignOn } from "./single-sign-on.js";

/**
 * A browser sends a cookie to every port of a host, the web inlet's included. So the cookie is half of a session's
 * secret. The page keeps the other half, where only this origin can read it, and sends it in this header.
 */
const pageKeyHeader = "txco-console-key";

const ofTenant = z.object({ tenant: tenantName });
const proof = z.union([z.strictObject({ code: z.string() }), z.strictObject({ token: z.string().trim() }), flowEnd], {
  error: "give a link's code or a credential's token",
});

/**
 * Two chassis on one host must not overwrite each other's cookie. The port is the one that the browser sees: a proxy may
 * put each node's own in the Host header.
 */
function cookieName(request: FastifyRequest): string {
  return `txco_console_${URL.parse(request.headers.origin ?? "")?.port || 0}`;
}

function secretOf(request: FastifyRequest): string {
  const cookie = new RegExp(`(?:^|; *)${cookieName(request)}=(\\w+)`).exec(request.headers.cookie ?? "")?.[1];
  return `${cookie} ${request.headers[pageKeyHeader]}`;
}

function setCookie(request: FastifyRequest, reply: FastifyReply, value: string, lifeMs: number): void {
  // The origin tells of a proxy that ends TLS.
  const secure = request.protocol === "https" || request.headers.origin?.startsWith("https:") ? "; Secure" : "";
  const terms = `Path=/console/${tenantOf(request)}/; Max-Age=${lifeMs / 1000}; HttpOnly; SameSite=Strict${secure}`;
  reply.header("set-cookie", `${cookieName(request)}=${value}; ${terms}`);
}

function tenantOf(request: FastifyRequest): string {
  return parseParams(ofTenant, request.params).tenant;
}

export async function requireSession({ sessions }: ConsoleSessions, request: FastifyRequest): Promise<ConsoleSession> {
  const session = await sessions.find(secretOf(request), tenantOf(request));
  if (session !== undefined) return session;
  throw new Refused("unauthorized", "you are not signed in to this tenant; for a link, run: txco console");
}

type SignInNeeds = Pick<Features, "authenticator" | "consoleSessions" | "ops"> & {
  readonly singleSignOn: SingleSignOn;
};

export interface Visitor extends Pick<Actor, "kind" | "id" | "person"> {
  /** False for a person who has signed in, and whom `TENANT.yaml` gives no role. */
  readonly may_read: boolean;
}

async function provenSession(tenants: Tenants, needs: SignInNeeds, request: FastifyRequest): Promise<ConsoleSession> {
  const [tenant, given] = [tenantOf(request), parseParams(proof, request.body)];
  if ("code" in given) {
    const session = await needs.consoleSessions.links.take(given.code, tenant);
    if (session !== undefined) return session;
    throw new Refused("unauthorized", "this link was used or has expired; for a new one, run: txco console");
  }
  request.tenant = tenant;
  if ("callback" in given) return needs.singleSignOn.finish(tenant, given, request.id);
  const proven = await needs.authenticator.prove(tenant, given.token);
  if (proven === undefined) {
    throw new Refused("unauthorized", "this credential is unknown to this tenant, revoked or expired");
  }
  const op = "console/sign-in";
  const caller = { actor: actorOf(proven.credential), rid: request.id };
  request.caller = caller;
  await turnAwayUnusable(proven, tenant, caller, op);
  await proven.home.ledger.admit({ ...caller, purpose: { verb: "call", op, callers: [...reviewers, "person"] } });
  return { tenant: (await tenants.get(tenant)).name, actor: caller.actor };
}

export function sessionRoutes(scope: FastifyInstance, tenants: Tenants, needs: SignInNeeds): void {
  const { sessions } = needs.consoleSessions;

  scope.post("/:tenant/issuers", (request) => needs.singleSignOn.issuerNames(tenantOf(request)));
  scope.post("/:tenant/authorize", (request) =>
    needs.singleSignOn.begin(tenantOf(request), parseParams(flowStart, request.body)),
  );

  scope.post("/:tenant/sign-in", async (request, reply) => {
    // Another origin cannot add a header without a preflight, which nothing here answers.
    if (request.headers[pageKeyHeader] === undefined) throw new Refused("forbidden", "sign in on the console's page");
    const session = await provenSession(tenants, needs, request);
    const [cookie, key] = [randomSecret(), randomSecret()];
    await sessions.add(`${cookie} ${key}`, session);
    setCookie(request, reply, cookie, sessionMs);
    return { key };
  });

  scope.post("/:tenant/visitor", async (request): Promise<Visitor> => {
    const { tenant, actor } = await requireSession(needs.consoleSessions, request);
    return { ...actor, may_read: isReviewer((await tenants.get(tenant)).ledger.state, actor) };
  });

  scope.post("/:tenant/sign-out", async (request, reply) => {
    const session = await sessions.take(secretOf(request), tenantOf(request));
    if (session !== undefined) setCookie(request, reply, "", 0);
    if (session?.ownsCredential) {
      const caller = { rid: request.id, actor: session.actor };
      await invokeOp(tenants, "person/sign-out", needs.ops["person/sign-out"], {}, { tenant: session.tenant, caller });
    }
    return {};
  });
}
