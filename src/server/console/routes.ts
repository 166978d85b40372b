import type { FastifyInstance, FastifyRequest } from "fastify";
import { signInBodyBytesMax } from "../../features/identity/sign-in-routes.js";
import { Refused } from "../../ledger/errors.js";
import { type AnyOp, invokeOp } from "../../runtime/op.js";
import type { Tenants } from "../../runtime/tenants.js";
import type { OpName } from "../api.js";
import { sendDownload } from "../download-routes.js";
import type { Features } from "../features.js";
import { pageRoutes } from "./page.js";
import { requireSession, sessionRoutes } from "./session-routes.js";
import { SingleSignOn } from "./single-sign-on.js";

/** With the access review, all that any session can call. They add only to the record of who asked. */
const readOnlyOps = [
  "approval/list",
  "approval/show",
  "audit/activity",
  "audit/explain",
  "audit/exposure",
  "audit/findings",
  "audit/holdings",
  "audit/incident",
  "audit/people",
  "audit/runs",
  "feed/list",
  "audit/timeline",
  "audit/trace",
  "audit/tree",
  "ledger/checkpoint",
  "ledger/prove",
  "ledger/status",
  "person/show",
  "agent/teams",
  "agent/list",
  "agent/status",
  "witness/list",
] as const satisfies readonly OpName[];

/** All that the console writes. Only a person's session may. */
const voteOps = ["approval/approve", "approval/deny"] as const satisfies readonly OpName[];

export type ConsoleOp = (typeof readOnlyOps | typeof voteOps)[number];

const policy = [
  "default-src 'none'",
  ...["script-src", "style-src", "img-src", "connect-src"].map((directive) => `${directive} 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((directive) => `${directive} 'none'`),
  "require-trusted-types-for 'script'",
];

const headers = {
  "content-security-policy": policy.join("; "),
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
};

export async function consoleRoutes(app: FastifyInstance, tenants: Tenants, features: Features): Promise<void> {
  async function invoke<Answer>(name: string, op: AnyOp<undefined, Answer>, request: FastifyRequest): Promise<Answer> {
    const { tenant, actor } = await requireSession(features.consoleSessions, request);
    const result = await invokeOp(tenants, name, op, request.body ?? {}, {
      tenant,
      caller: { rid: request.id, actor },
    });
    // A follower of the trace may have waited past the end of its session.
    await requireSession(features.consoleSessions, request);
    return result;
  }

  const routes = async (scope: FastifyInstance): Promise<void> => {
    // These routes are the page's own, and no part of the API that OpenAPI describes.
    scope.addHook("onRoute", (route) => {
      route.schema = { hide: true };
      if (!route.url.includes("/ops/")) route.bodyLimit = signInBodyBytesMax;
    });
    scope.addHook("onRequest", async (_request, reply) => void reply.headers(headers));
    pageRoutes(scope);
    sessionRoutes(scope, tenants, { ...features, singleSignOn: new SingleSignOn(features.signIns) });
    // So that no body is read for someone who has not signed in.
    const onRequest = async (request: FastifyRequest): Promise<unknown> =>
      requireSession(features.consoleSessions, request);
    for (const name of readOnlyOps)
      scope.post(`/:tenant/ops/${name}`, { onRequest }, (request) => invoke(name, features.ops[name], request));
    const asPerson = async (request: FastifyRequest): Promise<void> => {
      const { actor } = await requireSession(features.consoleSessions, request);
      if (actor.kind !== "person") throw new Refused("forbidden", "only people vote; sign in as yourself");
    };
    for (const name of voteOps)
      scope.post(`/:tenant/ops/${name}`, { onRequest: asPerson }, (request) =>
        invoke(name, features.ops[name], request),
      );
    scope.post("/:tenant/audit/report", { onRequest }, async (request, reply) =>
      sendDownload(reply, await invoke("audit/report", features.downloads["audit/report"], request)),
    );
  };
  await app.register(routes, { prefix: "/console" });
}
