import * as z from "zod";
import { appStack } from "../../events/names.js";
import { onlyKeys } from "../../stacks/yaml-shapes.js";
import { noIssuerUrl } from "../issuer/documents.js";
import { type Credential, type Order, SourceError, type SourceKind, type SourceNode } from "./source-kind.js";

const expectedAudience =
  "must be the name that the verifier expects, such as sts.amazonaws.com: up to 255 characters, with no space";

const settings = z.strictObject(
  { audience: z.string(expectedAudience).regex(/^[!-~]{1,255}$/, expectedAudience) },
  onlyKeys("audience"),
);
type Settings = z.infer<typeof settings>;

async function issue({ issuer }: SourceNode, order: Order<Settings>): Promise<Credential> {
  const { tenant, lease, grant, person } = order;
  const stack = appStack(grant.stack);
  // Rounded down, so that the token never outlasts its grant.
  const exp = Math.floor(grant.expiresAt / 1000);
  const token = await issuer.sign(tenant, {
    sub: `${stack}/${grant.principal}`,
    aud: order.settings.audience,
    iat: Math.floor(tenant.clock() / 1000),
    exp,
    jti: lease,
    tenant: tenant.name,
    stack,
    principal: grant.principal,
    run: grant.run,
    grant: grant.id,
    node_class: grant.nodeClass,
    person,
  });
  return { value: token, secret: token, expiresAt: exp * 1000 };
}

/** A JWT from the tenant's own issuer, which says whose run this is. It cannot be recalled. */
export const idTokenKind: SourceKind<Settings> = {
  name: "id_token",
  settings,
  access: ({ audience }) => `an identity token for ${audience}`,
  start: async (node) => ({
    // The token's `jti`, which leads from a verifier's log to the run.
    nameOf({ lease }) {
      if (node.settings.issuerUrl === undefined) throw new SourceError(noIssuerUrl);
      return lease;
    },
    issue: (order) => issue(node, order),
  }),
};
