import { approversIn, type Tally } from "../../commands/approvals/tally.js";
import { isoTime } from "../../commands/decision.js";
import { plural } from "../../wording/counts.js";
import { askedInWords } from "../approval-record.js";
import { type ApprovalHistory, policyInWords, type VoteCount } from "./approval-history.js";
import { causeOf, type Past, passed, txco } from "./past.js";
import type { ApprovalExplained, Check, Fix } from "./shapes.js";

function breakerOf({ approval: { end } }: ApprovalHistory): string | undefined {
  return end?.cause === "break_glass" ? end.by : undefined;
}

export function recordOf(history: ApprovalHistory): ApprovalExplained {
  const { approval, state, tallies, uncounted } = history;
  return {
    approval: approval.id,
    state,
    ...askedInWords(approval),
    approvers: [...(approval.end?.approvers ?? approversIn(tallies))],
    break_glass: breakerOf(history),
    denied_by: state === "denied" ? approval.end?.by : undefined,
    not_counted: uncounted.map(({ person, why }) => ({ person, why })),
  };
}

export function askInWords({ approval }: ApprovalHistory): string {
  const { requester, request, principal, run } = askedInWords(approval);
  return `${requester} asked for ${principal} (run ${run}) to ${request}`;
}

export function requestCheck(history: ApprovalHistory): Check {
  return passed("request", `${history.approval.id}: ${askInWords(history)}`, [history.events[0]]);
}

export function tallyInWords({ policy, approvers }: Tally): string {
  return `${policyInWords(policy)}, and had ${approvers.length === 0 ? "no vote" : `the ${plural(approvers.length, "vote")} of ${approvers.join(", ")}`}`;
}

/** One check for each policy. */
export function approvalChecks(history: ApprovalHistory): Check[] {
  const breaker = breakerOf(history);
  return history.tallies.map((tally) => {
    const { policy, approvers } = tally;
    if (breaker !== undefined)
      return passed("break_glass", `${policyInWords(policy)}, but ${breaker} broke glass`, [history.events.at(-1)]);
    const causes = history.votes.filter(({ data }) => approvers.includes(data.person)).map(causeOf);
    return { name: "approval", passed: approvers.length >= policy.count, detail: tallyInWords(tally), causes };
  });
}

export function uncountedInWords({ uncounted }: VoteCount): string[] {
  return uncounted.map(
    ({ person, why, cause }) =>
      `The vote of ${person} no longer counted: ${why}${cause ? ` (@${cause.position})` : ""}.`,
  );
}

/** What has become of it by today. */
export function fateInWords(history: ApprovalHistory): string {
  const { approval, state, events, tallies } = history;
  const { id, end, deadline } = approval;
  const when = `at ${end?.at} (@${events.at(-1)?.position})`;
  const voters = approversIn(tallies).join(", ");
  if (end?.cause === "restore") return `${id} was cancelled by a restore of the ledger at ${end.at}.`;
  if (end?.cause === "break_glass") return `${end.by} broke glass ${when}, which ended ${id}.`;
  return {
    pending: `${id} is pending until ${isoTime(deadline)}, with ${voters ? `the approval of ${voters}` : "no vote"} so far.`,
    approved: `${id} is approved by ${voters}, and can be used once until ${isoTime(deadline)}.`,
    used: `${id} was used ${when}, as approved by ${end?.approvers?.join(", ")}.`,
    denied: `${end?.by} denied ${id} ${when}.`,
    cancelled: `${end?.by} cancelled ${id} ${when}.`,
    expired: `${id} expired unused ${when}.`,
  }[state];
}

export function nextSteps(past: Past, history: ApprovalHistory): Fix[] {
  const { approval, state, tallies } = history;
  const { id } = approval;
  const command = txco(past, `approval show ${id}`);
  switch (state) {
    case "pending": {
      const short = tallies.flatMap(({ policy: { name, count }, approvers }) =>
        approvers.length < count ? `${count - approvers.length} more under ${name}` : [],
      );
      const text = `Get the votes that it lacks (${short.join(", ") || "one more"}), then make the same request again. An approver runs:`;
      return [{ text, command: txco(past, `approval approve ${id}`) }];
    }
    case "approved":
      return [{ text: "Make the same request again. It goes through once." }];
    case "denied":
      return [{ text: "Read why it was denied. Asking again opens a new approval.", command }];
    case "used":
      if (breakerOf(history) === undefined) return [];
      return [
        { text: "Read the reason that was given.", command },
        { text: "If it was right, accept the finding.", command: txco(past, "audit findings --kind break_glass") },
      ];
    default:
      return [{ text: "If it is still wanted, make the request again, which opens a new approval." }];
  }
}
