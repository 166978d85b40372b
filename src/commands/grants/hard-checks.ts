import type { Presentation, RefusalReason } from "../../events/grants/requests.js";
import { appStack, owningStack } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { credentialIsLive } from "../../projections/identity/credentials.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { State } from "../../projections/state.js";
import type { Context } from "../decision.js";
import { endReason, isLive } from "./expiry.js";
import { whyUnadmitted } from "./readmission.js";

const clockSkewMsMax = 60_000;
const none: readonly string[] = [];

export type HardCheckName =
  | "stack"
  | "grant"
  | "credential"
  | "entry"
  | "clock"
  | "tenant"
  | "workspace"
  | "sandbox"
  | "variables"
  | "origin"
  | "path";

/** A check that no rule can change. It passed if it has no `fault`. `subjects` are the names that are at fault. */
export interface HardCheck {
  readonly name: HardCheckName;
  readonly fault: RefusalReason | undefined;
  readonly subjects?: readonly string[];
}

/** The checks on the grant and on who presents it, in the order in which they are reported. */
export function grantChecks(
  state: State,
  { now, semantics }: Pick<Context, "now" | "semantics">,
  grant: RunGrant,
  { exec, token_id }: Presentation,
): HardCheck[] {
  const otherStack = exec !== undefined && owningStack(exec.stack) !== owningStack(grant.stack);
  const otherWorkspace =
    exec !== undefined && (exec.workspace !== grant.workspace || appStack(exec.stack) !== appStack(grant.stack));
  const ended = semantics.endsWithCredential ? endedCredentials(state, now, grant, token_id) : [];
  const unadmitted = isLive(grant, now) ? whyUnadmitted(state, grant, now) : undefined;
  return [
    { name: "stack", fault: otherStack ? "other_stack" : undefined },
    { name: "grant", fault: isLive(grant, now) ? undefined : endReason(grant) },
    { name: "credential", fault: ended.length > 0 ? "credential_ended" : undefined, subjects: ended },
    {
      name: "entry",
      fault: unadmitted === undefined ? undefined : "not_admitted",
      subjects: unadmitted === undefined ? none : [unadmitted],
    },
    { name: "clock", fault: grant.issuedAt > now + clockSkewMsMax ? "clock_skew" : undefined },
    { name: "tenant", fault: ledgerFacts(state).suspended ? "tenant_suspended" : undefined },
    { name: "workspace", fault: otherWorkspace ? "other_workspace" : undefined },
  ];
}

/**
 * Of the credential that minted the grant and the one that fetched the token. A grant ends with its minter anyway,
 * unless semantics 1 let it outlast one that expires. An admin's credential is not in this ledger, and ends nothing.
 */
function endedCredentials(state: State, now: number, grant: RunGrant, token: string | undefined): string[] {
  const ids = [isLive(grant, now) ? grant.credential : undefined, token && state.tokenFetchers.get(token)];
  return ids.flatMap((id) => {
    const credential = id === undefined ? undefined : state.credentials.get(id);
    return credential === undefined || credentialIsLive(credential, now) ? [] : credential.id;
  });
}
