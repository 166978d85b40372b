import type { EventData, NewEvent } from "../../events/index.js";
import type { Approval } from "../../projections/approvals.js";
import type { State } from "../../projections/state.js";
import { required, rows } from "../../projections/table.js";
import { accept, type Decider } from "../decision.js";
import { policiesOf } from "./tally.js";

/** Each event repeats its policies, so few fit one commit. */
const expiriesPerSweepMax = 20;

/** The fields that every event of an approval has. */
export function aboutApproval(state: State, approval: Approval): EventData<"ApprovalExpired"> {
  const { id, digest, subject, run } = approval;
  return { approval: id, digest, policies: policiesOf(state, approval), principal: subject.principal, run };
}

/** Any answer that treats an approval as expired appends this first, so that no clock change revives it. */
export function dueApprovalExpiry(state: State, approval: Approval | undefined, now: number): NewEvent[] {
  if (approval === undefined || approval.end !== undefined || now < approval.deadline) return [];
  return [{ type: "ApprovalExpired", data: aboutApproval(state, approval) }];
}

export function dueApprovalExpiries(state: State, now: number, limit: number = expiriesPerSweepMax): NewEvent[] {
  const soonest = rows(state.approvalDeadlines, { limit });
  return soonest.flatMap((id) => dueApprovalExpiry(state, required(state.approvals, id), now));
}

export const sweepApprovals: Decider<void> = (state, { now }) =>
  accept(dueApprovalExpiries(state, now), () => undefined);
