import { authorized } from "../../commands/authority.js";
import { type IssueCredential, issueCredential } from "../../commands/identity/credentials.js";
import type { Actor } from "../../events/fields.js";
import { generateBearer, parseBearer } from "../../keys/bearer.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Caller } from "../../ledger/batch.js";
import { Refused } from "../../ledger/errors.js";
import { type Credential, credentialIsLive } from "../../projections/identity/credentials.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";
import { newId } from "../../system/ids.js";

/** The live credential that `token` proves, for use on the named tenant. */
export async function findCredential(
  tenants: Tenants,
  tenantName: string,
  token: string,
): Promise<Credential | undefined> {
  const bearer = parseBearer(token);
  if (bearer === undefined) return undefined;
  const home = bearer.label === "admin" ? await tenants.system() : await tenants.find(tenantName);
  const credential = await home?.ledger.read((state, now) => {
    const found = state.credentials.get(bearer.id);
    return found !== undefined && credentialIsLive(found, now) ? found : undefined;
  });
  return credential && home?.values.matches(bearer.secret, credential.fingerprint) ? credential : undefined;
}

/** The actor that a credential is, acting as the stack it asked for. A stack's own may name a slot or channel of it. */
export function actorOf({ id, terms }: Credential, asked: string | undefined): Actor {
  const bound = terms.stack;
  if (bound !== undefined && asked !== undefined && asked !== bound && !asked.startsWith(`${bound}/`)) {
    throw new Refused("forbidden", `this credential acts only as the stack ${bound}`);
  }
  // A runner's list of sandboxes means those of its own stack, and a slot's may give other secrets.
  if (terms.role === "runner" && (asked ?? bound) !== bound) {
    throw new Refused("forbidden", `this runner credential acts only as the stack ${bound}`);
  }
  return { kind: terms.role, id, stack: asked ?? bound };
}

/** The token is in the answer and nowhere else. `home` is `_system` for an admin's. */
export async function createCredential(
  home: Tenant,
  caller: Caller,
  { terms, ttlMs }: Pick<IssueCredential, "terms" | "ttlMs">,
): Promise<{ credential: Credential; token: SecretBytes }> {
  const id = newId("tok");
  const token = generateBearer(terms.role, id);
  const issue = issueCredential({ id, terms, ttlMs, fingerprint: home.values.fingerprint(token) });
  return { credential: await home.ledger.submit(caller, authorized(issue)), token };
}
