import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { errorAnswer, tenantParams } from "../../runtime/http-ops.js";
import { parseParams } from "../../runtime/op.js";
import { seconds, timestamp } from "../../runtime/shapes.js";
import type { SignIns } from "./sign-in.js";

/** Room for a token that lists several hundred groups. */
export const signInBodyBytesMax = 64 * 1024;
const path = "/v1/tenants/:tenant/sign-in";

const body = z.strictObject({ token: z.string({ error: "is required: an OIDC token, as a JWT" }) });

const signedIn = z.object({ token: z.string(), credential: z.string(), expires_at: timestamp });

const peopleIssuer = z.object({
  name: z.string(),
  url: z.string(),
  client_id: z.string(),
  scopes: z.array(z.string()),
  ca: z.string().optional().describe("PEM certificates, if a private CA vouches for the issuer"),
});

const common = { tags: ["sign-in"], params: tenantParams };
const config = { op: "signin/token" };

const exchanging = {
  ...common,
  operationId: "sign-in",
  summary: "Exchange an OIDC token for a credential. A 401 never says why; `audit/explain` of its `Txco-Rid` does.",
  body,
  response: { 200: signedIn, default: errorAnswer },
};

const listing = {
  ...common,
  operationId: "sign-in/issuers",
  summary: "List the issuers at which people sign in.",
  response: { 200: z.object({ issuers: z.array(peopleIssuer) }), default: errorAnswer },
};

/** Neither takes a credential. */
export function signInRoutes(app: FastifyInstance, signIns: SignIns): void {
  app.post(path, { schema: exchanging, config, bodyLimit: signInBodyBytesMax }, async (request, reply) => {
    reply.header("txco-rid", request.id).header("cache-control", "no-store");
    const { tenant } = tenantParams.parse(request.params);
    const { credential, token } = await signIns.signIn(tenant, parseParams(body, request.body ?? {}).token, request.id);
    return { token: token.reveal().toString(), credential: credential.id, expires_at: seconds(credential.expiresAt) };
  });

  app.get(path, { schema: listing, config }, async (request) => {
    const issuers = await signIns.peopleIssuers(tenantParams.parse(request.params).tenant);
    return {
      issuers: issuers.map(({ name, issuer: { url, client_id, scopes, ca } }) => ({
        name,
        url,
        client_id,
        scopes,
        ca,
      })),
    };
  });
}
