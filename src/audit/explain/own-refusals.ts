import { identityOf, isSameIdentity } from "../../commands/identity/identities.js";
import type { Actor } from "../../events/fields.js";
import type { Identity } from "../../events/identity/people.js";
import type { LedgerEvent } from "../../events/index.js";
import { fixesIn, type Past } from "./past.js";
import type { Explanation } from "./shapes.js";

async function whoWasRefused(past: Past, { type, actor, data }: LedgerEvent): Promise<Identity | undefined> {
  switch (type) {
    case "MintRefused":
    case "CredentialRefused":
      return identityOf(past.today, actor);
    case "SandboxRefused":
    case "CapabilityRefused":
    case "NetworkRefused":
      return (await past.mintOf(data.grant))?.data.identity;
    case "SignInRefused":
      return data.person === undefined ? undefined : { person: data.person };
    default:
      return undefined;
  }
}

/** Whether this refuses the person or workload, under any of their credentials, or work that they started. */
export async function isOwnRefusal(past: Past, asker: Actor, outcome: LedgerEvent): Promise<boolean> {
  return isSameIdentity(identityOf(past.today, asker), await whoWasRefused(past, outcome));
}

/**
 * Leaves out the text of rules. It also stops at an entry that does not admit the mint, or anyone could learn any
 * stack's sandboxes and secrets by asking for them.
 */
export function forItsSubject(explanation: Explanation): Explanation {
  if (explanation.kind === "vote") {
    // Trying to vote must not show an approval to someone who may not see it.
    const checks = explanation.checks.filter(({ name }) => name === "voter");
    return {
      ...explanation,
      checks,
      approvals: undefined,
      outcome: ["No vote was cast."],
      fixes: fixesIn(checks),
    };
  }
  const requests = explanation.requests.map((each) => ({
    ...each,
    rules: each.rules && { ...each.rules, text: undefined },
  }));
  const unadmitted = explanation.checks.findIndex(({ name, passed }) => name === "entry" && !passed);
  if (unadmitted < 0) return { ...explanation, requests };
  const checks = explanation.checks.slice(0, unadmitted + 1);
  return { ...explanation, requests, checks, fixes: fixesIn(checks) };
}
