import type { DenialCause } from "../../events/identity/credentials.js";
import type { LedgerEvent } from "../../events/index.js";
import { subjects } from "../index/fold-changes.js";
import { denialInWords } from "../story/administration.js";
import { who } from "../story/line.js";
import { failed, fixesIn, type Past, txco } from "./past.js";
import type { Check, Explanation } from "./shapes.js";
import { tenantCheck } from "./shared-checks.js";

const anotherCredential = "If the work is meant to do this, an admin can give it a credential that covers it.";
const advice: Record<Exclude<DenialCause, "tenant_suspended">, string> = {
  revoked: "Find out who still uses this credential. If that is your own work, give it a new one.",
  expired: "If the work should go on, give it a new credential.",
  other_tenant: "Check --tenant or TXCO_TENANT. A credential works only in the tenant that issued it.",
  issuer_removed: "Sign in again, at an issuer that TENANT.yaml names.",
  role: anotherCredential,
  other_stack: `Check --stack. ${anotherCredential}`,
  not_its_own: anotherCredential,
};

async function checkOf(past: Past, { credential, cause }: LedgerEvent<"CredentialRefused">["data"]): Promise<Check> {
  if (cause === "tenant_suspended") return tenantCheck(past, false);
  const causes = [await past.last(subjects.credential(credential)), await past.last(subjects.revocation(credential))];
  const fix = {
    text: `${advice[cause]} To see what it has done:`,
    command: txco(past, `trace --credential ${credential}`),
  };
  return failed("credential", denialInWords[cause], causes, fix);
}

export async function explainCredential(
  past: Past,
  { position, at, actor, data }: LedgerEvent<"CredentialRefused">,
): Promise<Explanation> {
  const check = await checkOf(past, data);
  return {
    kind: "credential",
    position,
    at,
    summary: `${who(actor)} could not ${data.op ? `call ${data.op}` : "go on"}: ${check.detail}.`,
    verdict: "refuse",
    reason: data.cause,
    checks: [check],
    requests: [],
    outcome: ["Nothing was done."],
    fixes: fixesIn([check]),
  };
}
