import { seatIsLive } from "../projections/agents/teams.js";
import { credentialIsLive } from "../projections/identity/credentials.js";
import { ledgerFacts } from "../projections/ledger.js";
import type { State } from "../projections/state.js";
import { type Context, type Decider, type Declined, refuse } from "./decision.js";

export function refuseIfSuspended(state: State): Declined | undefined {
  const { suspended, tenant } = ledgerFacts(state);
  if (!suspended) return undefined;
  return refuse("no_tenant", `tenant ${tenant} is suspended; an admin resumes it with: txco tenant resume ${tenant}`);
}

/** A watcher may still report in a suspended tenant, since that only records. */
function refuseSeat(state: State, id: string): Declined | undefined {
  const seat = state.seats.get(id);
  if (!seatIsLive(seat)) return refuse("unauthorized", "this seat has ended with its last name; join the team again");
  return seat.watches === undefined ? refuseIfSuspended(state) : undefined;
}

function refuseActor(state: State, { actor, now }: Context): Declined | undefined {
  if (actor.kind === "seat") return refuseSeat(state, actor.id ?? "");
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
