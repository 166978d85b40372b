import type { FastifyInstance, FastifyRequest } from "fastify";
import { Refused } from "../../ledger/errors.js";
import { errorAnswer, tenantParams } from "../../runtime/http-ops.js";
import { asRefused } from "../../runtime/op.js";
import type { Tenants } from "../../runtime/tenants.js";
import { SharedCheck } from "../../system/shared-check.js";
import { discoveryOf, discoveryShape, issuerPaths, jwksOf, jwksShape } from "./documents.js";
import { PublishedKeys, syncIntervalMsMin } from "./published-keys.js";

const cacheable = "public, max-age=300";

const common = { tags: ["issuer"], params: tenantParams };
const discovering = {
  ...common,
  operationId: "issuer/discovery",
  summary: "The tenant's OIDC discovery document.",
  response: { 200: discoveryShape, default: errorAnswer },
};
const listing = {
  ...common,
  operationId: "issuer/jwks",
  summary: "The public keys that verify the tenant's identity tokens.",
  response: { 200: jwksShape, default: errorAnswer },
};

/** Anyone may be asking, so an error says nothing of the store or of why a ledger is stopped. */
function withoutCause(error: unknown): never {
  throw asRefused(error) ? new Refused("unavailable", "the chassis cannot answer now; try again shortly") : error;
}

/** Neither takes a credential. They answer from the state in memory, and never make or decrypt a key. */
export function issuerRoutes(app: FastifyInstance, tenants: Tenants, issuerUrl: string | undefined): void {
  if (issuerUrl === undefined) return;
  const keys = new PublishedKeys(tenants);
  const systemSync = new SharedCheck(syncIntervalMsMin, async () => (await tenants.system()).ledger.sync());

  const listedTenant = async (request: FastifyRequest): Promise<string> => {
    const { tenant } = tenantParams.parse(request.params);
    const system = await tenants.system().catch(withoutCause);
    const isListed = (): boolean => system.ledger.state.tenants.get(tenant) !== undefined;
    if (isListed() || (await systemSync.run().then(isListed, withoutCause))) return tenant;
    throw new Refused("not_found", "there is no such issuer");
  };

  const paths = issuerPaths(":tenant");
  app.get(paths.discovery, { schema: discovering }, async (request, reply) => {
    const discovery = discoveryOf(issuerUrl, await listedTenant(request));
    reply.header("cache-control", cacheable);
    return discovery;
  });

  app.get(paths.jwks, { schema: listing }, async (request, reply) => {
    const published = await keys.of(await listedTenant(request)).catch(withoutCause);
    reply.header("cache-control", published.active.length > 0 ? cacheable : "no-store");
    return jwksOf(published);
  });
}
