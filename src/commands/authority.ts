import { credentialIsLive } from "../projections/credentials.js";
import { ledgerFacts } from "../projections/ledger.js";
import type { State } from "../projections/state.js";
import { type Context, type Decider, type Declined, refuse } from "./decision.js";

export function refuseIfSuspended(state: State): Declined | undefined {
  const { suspended, tenant } = ledgerFacts(state);
  if (!suspended) return undefined;
  return refuse("no_tenant", `tenant ${tenant} is suspended; an admin resumes it with: txco tenant resume ${tenant}`);
}

function refuseActor(state: State, { actor, now }: Context): Declined | undefined {
  if (actor.kind === "auditor" || actor.kind === "stack" || actor.kind === "runner") {
    const credential = state.credentials.get(actor.id ?? "");
    if (credential === undefined || !credentialIsLive(credential, now)) {
      return refuse("unauthorized", "this credential was revoked or has expired; ask an admin for a new one");
    }
  }
  // Admins and auditors must be able to review a suspended tenant.
  const actsAsStack = actor.kind === "stack" || actor.kind === "runner" || actor.kind === "rule";
  return actsAsStack ? refuseIfSuspended(state) : undefined;
}

/** Checks the caller again at the moment of deciding, so that a revoke or suspension that got there first wins. */
export function authorized<Answer>(decide: Decider<Answer>): Decider<Answer> {
  return (state, context) => refuseActor(state, context) ?? decide(state, context);
}
