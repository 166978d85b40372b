import { type IssueCredential, issueCredential } from "../../commands/identity/credentials.js";
import { generateBearer } from "../../keys/bearer.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Caller } from "../../ledger/batch.js";
import type { Credential } from "../../projections/identity/credentials.js";
import type { Tenant } from "../../runtime/tenant.js";
import { newId } from "../../system/ids.js";

/** The token is in the answer and nowhere else. `home` is `_system` for an admin's. */
export async function createCredential(
  home: Tenant,
  caller: Caller,
  { terms, ttlMs }: Pick<IssueCredential, "terms" | "ttlMs">,
): Promise<{ credential: Credential; token: SecretBytes }> {
  const id = newId("tok");
  const token = generateBearer(terms.role, id);
  const issue = issueCredential({ id, terms, ttlMs, fingerprint: home.values.fingerprint(token) });
  return { credential: await home.ledger.submit(caller, issue), token };
}
