import type { Presentation, RefusalReason } from "../../events/grants/requests.js";
import { appStack, owningStack } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { credentialIsLive } from "../../projections/identity/credentials.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { State } from "../../projections/state.js";
import type { Context } from "../decision.js";
import { dueRevocation } from "./bulk-revocation.js";
import { endReason, isLive } from "./expiry.js";
import { unadmitted, whyNotHolder } from "./readmission.js";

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
  const fetcher = token_id === undefined ? undefined : state.tokenFetchers.get(token_id);
  const ended = semantics.endsWithCredential ? endedCredentials(state, now, grant, fetcher) : [];
  const notHeld =
    unadmitted(state, grant, now)?.why ?? (ended.length > 0 ? undefined : whyNotFetcher(state, now, grant, fetcher));
  return [
    { name: "stack", fault: otherStack ? "other_stack" : undefined },
    { name: "grant", fault: isLive(grant, now) ? dueRevocation(state, grant) && "revoked" : endReason(grant) },
    // It is next to the grant's check, since replay meets the grant with the end that this one records.
    {
      name: "entry",
      fault: notHeld === undefined ? undefined : "not_admitted",
      subjects: notHeld === undefined ? none : [notHeld],
    },
    { name: "credential", fault: ended.length > 0 ? "credential_ended" : undefined, subjects: ended },
    { name: "clock", fault: grant.issuedAt > now + clockSkewMsMax ? "clock_skew" : undefined },
    { name: "tenant", fault: ledgerFacts(state).suspended ? "tenant_suspended" : undefined },
    { name: "workspace", fault: otherWorkspace ? "other_workspace" : undefined },
  ];
}

/**
 * Of the credential that minted the grant and the one that fetched the token. A grant ends with its minter anyway,
 * unless semantics 1 let it outlast one that expires. An admin's credential is not in this ledger, and ends nothing.
 */
function endedCredentials(state: State, now: number, grant: RunGrant, fetcher: string | undefined): string[] {
  const ids = [isLive(grant, now) ? grant.credential : undefined, fetcher];
  return ids.flatMap((id) => {
    const credential = id === undefined ? undefined : state.credentials.get(id);
    return credential === undefined || credentialIsLive(credential, now) ? [] : credential.id;
  });
}

/** A token reaches no further than the person or workload that fetched it, such as one who was an operator then. */
function whyNotFetcher(state: State, now: number, grant: RunGrant, fetcher: string | undefined): string | undefined {
  const identity = fetcher === undefined ? undefined : state.credentials.get(fetcher)?.identity;
  return identity && isLive(grant, now) ? whyNotHolder(state, identity, grant, now) : undefined;
}
