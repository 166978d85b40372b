import { type AccessChange, scopeDeclaredBy } from "../../../commands/access/changes.js";
import { tenantScope } from "../../../events/fields.js";
import { owningStack, type PullPolicy } from "../../../events/names.js";
import { liveSecret } from "../../../projections/secrets.js";
import { required, rows, under } from "../../../projections/table.js";
import { someOf } from "../../../wording/counts.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

const holdersShownMax = 10;

/** Whom a change of pull policy bears on: the principals that hold a standing grant on that secret already. */
export function holdersInWords({ state }: World, change: Extract<AccessChange, { action: "set_pull" }>): string {
  const holders = [...new Set(rows(state.holdings, { prefix: under(`secret ${change.name}`) }))]
    .map((id) => required(state.standingGrants, id))
    .filter(({ revokedAt, verbs = ["release"] }) => revokedAt === undefined && verbs.includes("release"))
    .filter(({ stack }) => change.scope === tenantScope || owningStack(stack) === owningStack(change.stack))
    .map(({ principal }) => principal);
  return holders.length === 0 ? "" : `; it is granted to ${someOf(holders, holdersShownMax)}`;
}

/** What a stack's file says differently of secrets that nobody has stored yet. */
export function laterPolicyChanges(before: World, after: World, stack: string): PlannedChange[] {
  const scope = scopeDeclaredBy(stack);
  const declared = [before, after].map(({ catalogue }) => catalogue.access.policies.get(scope));
  const named = declared.flatMap((policy) => (typeof policy === "object" ? Object.keys(policy) : []));
  const unstored = [...new Set(named)].filter((name) => liveSecret(before.state, name, scope) === undefined);
  const whose = scope === tenantScope ? "the tenant's" : `${stack}'s`;
  // No secret has the empty name, so it stands for every one that the file does not list.
  return ["", ...unstored].flatMap((name) => {
    const pullIn = ({ catalogue }: World): PullPolicy => catalogue.access.pullOf(scope, name) ?? "none";
    const [from, pull] = [pullIn(before), pullIn(after)];
    const which = name === "" ? `${whose} new secrets` : `${whose} ${name}, once it is stored,`;
    const text = `${which} will start with the pull policy ${pull}, instead of ${from}`;
    return from === pull ? [] : { action: "declare_pull", stack, name: name || undefined, text };
  });
}
