import { createHash, createHmac, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import * as z from "zod";
import { ledgerFacts } from "../../../projections/ledger.js";
import type { Tenant } from "../../../runtime/tenant.js";
import { parseJsonAs } from "../../../system/parse-json.js";

const scramIterations = 4096;

/** A role's comment. It says whose the role is, to a sweep and to whoever reads `\du+`. */
const roleComment = z.object({
  txco_ledger: z.string(),
  epoch: z.number(),
  member_of: z.string(),
  tenant: z.string(),
  run: z.string(),
  grant: z.string(),
});
export type RoleComment = z.infer<typeof roleComment>;

export function parseComment(text: string | null): RoleComment | undefined {
  return parseJsonAs(roleComment, text ?? "");
}

/** How the names of one ledger's roles begin. */
export function rolePrefix({ ledger }: Tenant): string {
  return `txco_${ledgerFacts(ledger.state).id.slice(-12)}_`.toLowerCase();
}

export function roleName(tenant: Tenant, lease: string): string {
  return rolePrefix(tenant) + lease.slice("lse_".length);
}

/** The advisory lock that the transaction that makes the role `name` holds. */
export const lockOnName = "hashtextextended(name, 0)";

/** What the server keeps of a password (RFC 5802). A failed statement is logged, so it must not hold the password. */
export async function scramVerifier(password: string): Promise<string> {
  const salt = randomBytes(16);
  const salted = await promisify(pbkdf2)(password, salt, scramIterations, 32, "sha256");
  const keyFor = (use: string): Buffer => createHmac("sha256", salted).update(use).digest();
  const storedKey = createHash("sha256").update(keyFor("Client Key")).digest("base64");
  return `SCRAM-SHA-256$${scramIterations}:${salt.toString("base64")}$${storedKey}:${keyFor("Server Key").toString("base64")}`;
}
