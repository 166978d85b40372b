import type { Shown } from "../../commands/grants/request.js";
import { approvalReason, shownBytesMax } from "../../events/approvals.js";
import { canonicalJson } from "../../events/canonical-json.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { HeaderList } from "../../proxy/messages.js";
import type { JsonObject } from "../../rules/index.js";
import type { Tenant } from "../../runtime/tenant.js";

export const reasonParam = approvalReason
  .optional()
  .describe("Why, in the caller's own words. It is sealed, and kept only if people have to approve");

/** All of a held call or request that the ledger does not hold. `path` has the query, and `body` is in base64. */
export type Cargo =
  { readonly input: JsonObject } | { readonly path: string; readonly headers: HeaderList; readonly body: string };

/** What a use would put before approvers. `cargo` is called only if a rule asks for approval. */
export interface Showing {
  readonly reason?: string | undefined;
  readonly cargo?: () => Promise<Cargo | "too_large">;
}

export function sealReason({ values }: Tenant, reason: string | undefined): Sealed | undefined {
  return reason?.trim() ? values.seal(new SecretBytes(Buffer.from(reason))) : undefined;
}

/** JSON's parser reads a number such as 1e400 as Infinity, which has no canonical form. */
function ifFinite(_key: string, value: unknown): unknown {
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  throw new Refused("invalid_arg", "input: has a number too large to show to approvers; send it as a string");
}

export function callCargo(input: JsonObject): Cargo | "too_large" {
  return Buffer.byteLength(JSON.stringify(input, ifFinite)) > shownBytesMax ? "too_large" : { input };
}

export async function prepareShown(tenant: Tenant, showing: Showing): Promise<{ shown: Shown; sealed: Sealed[] }> {
  const cargo = await showing.cargo?.();
  if (cargo === "too_large") return { shown: { tooLarge: true }, sealed: [] };
  const bytes = cargo && new SecretBytes(Buffer.from(canonicalJson(cargo)));
  const [input, reason] = [bytes && tenant.values.seal(bytes), sealReason(tenant, showing.reason)];
  return {
    shown: { input: input?.ref, fingerprints: bytes && tenant.values.fingerprints(bytes), reason: reason?.ref },
    sealed: [input ?? [], reason ?? []].flat(),
  };
}
