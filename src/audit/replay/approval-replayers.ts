import { approve, denyApproval, grantIfMet } from "../../commands/approvals/votes.js";
import type { Decider } from "../../commands/decision.js";
import type { Shown } from "../../commands/grants/request.js";
import type { LedgerEvent } from "../../events/index.js";
import type { Replayer } from "./replayer.js";

type Gating = LedgerEvent<"ApprovalRequested" | "ApprovalUsed" | "BreakGlassUsed">;

/** It is only ever recorded with the mint or the use that follows it. */
export function isGating(event: LedgerEvent): event is LedgerEvent & Gating {
  return event.type === "ApprovalRequested" || event.type === "ApprovalUsed" || event.type === "BreakGlassUsed";
}

/** The sealed values and the keyed fingerprint of a decision, which are recorded inputs. */
export function shownIn(events: readonly LedgerEvent[]): Shown {
  const gating = events.find(isGating);
  if (gating === undefined)
    return { tooLarge: events.some(({ data }) => "reason" in data && data.reason === "too_large_to_show") };
  if (gating.type === "ApprovalUsed") return { fingerprints: gating.data.input && [gating.data.input] };
  return { reason: gating.data.reason, input: gating.type === "ApprovalRequested" ? gating.data.input : undefined };
}

const voted: Replayer<"ApprovalVoted"> = {
  decider:
    ({ data: { approval: id, digest, reason } }): Decider<unknown> =>
    (state, context) => {
      const decision = approve({ id, digest, reason })(state, context);
      // The grant that may follow is decided again by itself.
      return { ...decision, events: decision.events.filter(({ type }) => type !== "ApprovalGranted") };
    },
};
const granted: Replayer<"ApprovalGranted"> = { decider: ({ data }) => grantIfMet(data.approval) };
const denied: Replayer<"ApprovalDenied"> = {
  decider: ({ data: { approval: id, digest, reason } }) => denyApproval({ id, digest, reason }),
};

export const approvalTreatments = {
  ApprovalVoted: voted,
  ApprovalGranted: granted,
  ApprovalDenied: denied,
  ApprovalRequested: "leading",
  ApprovalUsed: "leading",
  BreakGlassUsed: "leading",
  ApprovalCancelled: "folded",
  ApprovalExpired: "folded",
  PersonClaimLinked: "folded",
} as const;
