import * as z from "zod";
import { appending } from "../../commands/decision.js";
import { issuerKeys } from "../../projections/issuer.js";
import { adminOnly, defineOp, type OpContext, tenantAdmins } from "../../runtime/op.js";
import { noParams, seconds, timestamp } from "../../runtime/shapes.js";
import { discoveryOf, discoveryShape, jwksOf, jwksShape } from "./documents.js";
import type { Issuer } from "./issuer.js";

const issuerView = z.object({
  tenant: z.string(),
  issuer: z.string(),
  keys: z.array(
    z.object({ kid: z.string(), state: z.enum(["signing", "next", "retired"]), published_until: timestamp.optional() }),
  ),
  discovery: discoveryShape,
  jwks: jwksShape,
});
type IssuerView = z.infer<typeof issuerView>;

async function viewOf(context: OpContext, issuer: Issuer, url: string): Promise<IssuerView> {
  const { tenant } = context;
  await issuer.keys.complete(tenant);
  const published = await context.read(issuerKeys);
  const keys: IssuerView["keys"] = [
    ...published.active.map(({ kid }, index) => ({
      kid,
      state: index === 0 ? ("signing" as const) : ("next" as const),
    })),
    ...published.retired.map(({ kid, until }) => ({ kid, state: "retired" as const, published_until: seconds(until) })),
  ];
  const discovery = discoveryOf(url, tenant.name);
  return { tenant: tenant.name, issuer: discovery.issuer, keys, discovery, jwks: jwksOf(published) };
}

export const issuerOps = {
  "issuer/show": defineOp({
    summary: "Show the tenant's OIDC issuer, with what it publishes. The first call makes its keys.",
    callers: tenantAdmins,
    params: noParams,
    result: issuerView,
    run: (_params, context, issuer: Issuer) => viewOf(context, issuer, issuer.url()),
  }),
  "issuer/replace-keys": defineOp({
    summary: "Withdraw every key of the tenant's issuer and make new ones, as after a leak. No earlier token verifies.",
    callers: adminOnly,
    params: noParams,
    result: issuerView,
    async run(_params, context, issuer: Issuer) {
      const url = issuer.url();
      await context.submit(appending({ type: "IssuerKeysWithdrawn", data: {} }));
      return viewOf(context, issuer, url);
    },
  }),
};
