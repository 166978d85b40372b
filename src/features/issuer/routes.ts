import type { FastifyInstance, FastifyRequest } from "fastify";
import { Refused } from "../../ledger/errors.js";
import { issuerKeys } from "../../projections/issuer.js";
import { errorAnswer, tenantParams } from "../../runtime/http-ops.js";
import { asRefused } from "../../runtime/op.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";
import { SharedCheck } from "../../system/shared-check.js";
import { discoveryOf, discoveryShape, issuerPaths, jwksOf, jwksShape } from "./documents.js";

/** However many ask, a ledger's head is confirmed no more often than this. */
const syncIntervalMsMin = 100;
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
  const syncs = new WeakMap<Tenant, SharedCheck>();

  // A verifier asks as soon as it meets a new key, which another node may have made a moment ago.
  const upToDate = async (tenant: Tenant): Promise<Tenant> => {
    const sync = syncs.get(tenant) ?? new SharedCheck(syncIntervalMsMin, () => tenant.ledger.sync());
    syncs.set(tenant, sync);
    await sync.run();
    return tenant;
  };

  const listedTenant = async (request: FastifyRequest): Promise<string> => {
    const { tenant } = tenantParams.parse(request.params);
    const system = await tenants.system().catch(withoutCause);
    const isListed = (): boolean => system.ledger.state.tenants.get(tenant) !== undefined;
    if (isListed() || (await upToDate(system).then(isListed, withoutCause))) return tenant;
    throw new Refused("not_found", "there is no such issuer");
  };

  const paths = issuerPaths(":tenant");
  app.get(paths.discovery, { schema: discovering }, async (request, reply) => {
    const discovery = discoveryOf(issuerUrl, await listedTenant(request));
    reply.header("cache-control", cacheable);
    return discovery;
  });

  app.get(paths.jwks, { schema: listing }, async (request, reply) => {
    const name = await listedTenant(request);
    const { ledger, clock } = await tenants.get(name).then(upToDate).catch(withoutCause);
    const published = issuerKeys(ledger.state, clock());
    reply.header("cache-control", published.active.length > 0 ? cacheable : "no-store");
    return jwksOf(published);
  });
}
