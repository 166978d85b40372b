import type { NewEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required, rows } from "../../projections/table.js";
import { accept, type Decider } from "../decision.js";

const expiriesPerSweepMax = 500;

/** The fields that say whose run grant an event is about. */
export function about(grant: RunGrant): { grant: string; principal: string; run: string } {
  return { grant: grant.id, principal: grant.principal, run: grant.run };
}

export function isLive(grant: RunGrant, now: number): boolean {
  return grant.end === undefined && now < grant.expiresAt;
}

/** Any answer that treats a grant as expired must append this first, so that no clock change revives it. */
export function dueExpiry(grant: RunGrant, now: number): NewEvent[] {
  return grant.end === undefined && now >= grant.expiresAt ? [{ type: "RunGrantExpired", data: about(grant) }] : [];
}

/** Why a grant that is not live ended. */
export function endReason({ end }: RunGrant): "expired" | "closed" | "superseded" | "revoked" | "not_admitted" {
  if (end?.cause === "revoked" && end.reason === "not_admitted") return "not_admitted";
  if (end?.cause === "closed" && end.reason === "superseded") return "superseded";
  return end?.cause ?? "expired";
}

function soonestExpiries(state: State, now: number, limit: number): NewEvent[] {
  return rows(state.liveRunGrants, { limit }).flatMap((id) => dueExpiry(required(state.runGrants, id), now));
}

export function expiriesDue(state: State, now: number, max: number): number {
  return soonestExpiries(state, now, max).length;
}

export const sweepExpiries: Decider<void> = (state, { now }) =>
  accept(soonestExpiries(state, now, expiriesPerSweepMax), () => undefined);
