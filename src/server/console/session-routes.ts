import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { tenantName } from "../../events/names.js";
import { actorOf, findCredential } from "../../features/identity/authentication.js";
import { Refused } from "../../ledger/errors.js";
import type { Chassis } from "../../runtime/chassis.js";
import { parseParams, requireCaller, reviewers } from "../../runtime/op.js";
import { randomSecret, sessionMs, type Visit, visitsOf } from "./sessions.js";

/**
 * A browser sends a cookie to every port of a host, the web inlet's included. So the cookie is half of a session's
 * secret. The page keeps the other half, where only this origin can read it, and sends it in this header.
 */
const pageKeyHeader = "txco-console-key";

const ofTenant = z.object({ tenant: tenantName });
const proof = z.union([z.strictObject({ code: z.string() }), z.strictObject({ token: z.string().trim() })], {
  error: "give a link's code or a credential's token",
});

/** Two chassis on one host must not overwrite each other's cookie. */
function cookieName(request: FastifyRequest): string {
  return `txco_console_${request.port || 0}`;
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

export async function requireVisit(chassis: Chassis, request: FastifyRequest): Promise<Visit> {
  const visit = await visitsOf(chassis).sessions.find(secretOf(request), tenantOf(request));
  if (visit !== undefined) return visit;
  throw new Refused("unauthorized", "you are not signed in to this tenant; for a link, run: txco console");
}

async function provenVisit(chassis: Chassis, tenant: string, given: z.infer<typeof proof>): Promise<Visit> {
  if ("code" in given) {
    const visit = await visitsOf(chassis).links.take(given.code, tenant);
    if (visit !== undefined) return visit;
    throw new Refused("unauthorized", "this link was used or has expired; for a new one, run: txco console");
  }
  const credential = await findCredential(chassis.tenants, tenant, given.token);
  if (credential === undefined) {
    throw new Refused("unauthorized", "this credential is unknown to this tenant, revoked or expired");
  }
  const actor = actorOf(credential, undefined);
  requireCaller(reviewers, actor);
  return { tenant: (await chassis.tenants.get(tenant)).name, actor };
}

export function sessionRoutes(scope: FastifyInstance, chassis: Chassis): void {
  const { sessions } = visitsOf(chassis);

  scope.post("/:tenant/sign-in", async (request, reply) => {
    // Another origin cannot add a header without a preflight, which nothing here answers.
    if (request.headers[pageKeyHeader] === undefined) throw new Refused("forbidden", "sign in on the console's page");
    const visit = await provenVisit(chassis, tenantOf(request), parseParams(proof, request.body));
    const [cookie, key] = [randomSecret(), randomSecret()];
    sessions.add(`${cookie} ${key}`, visit);
    setCookie(request, reply, cookie, sessionMs);
    return { key };
  });

  scope.post("/:tenant/visitor", async (request) => (await requireVisit(chassis, request)).actor);

  scope.post("/:tenant/sign-out", async (request, reply) => {
    if (await sessions.take(secretOf(request), tenantOf(request))) setCookie(request, reply, "", 0);
    return {};
  });
}
