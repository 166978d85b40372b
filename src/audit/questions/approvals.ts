import type { LedgerEvent } from "../../events/index.js";
import type { ExposureAnswer } from "../answers.js";
import { type ApprovalRecord, askedInWords } from "../approval-record.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { ApprovalEvent } from "../index/fold-approvals.js";
import type { HandoverTest } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { term } from "../index/postings.js";
import type { PositionRange } from "../index/segments.js";
import type { Found } from "./found.js";

const endings: Partial<Record<ApprovalEvent["type"], ApprovalRecord["state"]>> = {
  ApprovalDenied: "denied",
  ApprovalCancelled: "cancelled",
  ApprovalExpired: "expired",
  ApprovalUsed: "used",
  BreakGlassUsed: "used",
};

/** Oldest first. */
export function approvalEvents(
  index: AuditIndex,
  { id, last = index.size }: { readonly id: string; readonly last?: number },
): ApprovalEvent[] {
  const text = "SELECT event FROM approval_events WHERE approval = ? AND position <= ? ORDER BY position";
  return index.sql.values<string>(text, id, last).map((json) => JSON.parse(json));
}

export function grantsUnder({ sql }: AuditIndex, approval: string): string[] {
  return sql.values("SELECT id FROM approved JOIN grants ON grants.key = approved.grant WHERE approval = ?", approval);
}

export function votersIn(events: readonly ApprovalEvent[]): string[] {
  return union(events.flatMap(({ type, data }) => (type === "ApprovalVoted" ? data.person : [])));
}

/** A restore ends an open approval with no event of its own. */
function stateAfter({ postings }: AuditIndex, events: readonly ApprovalEvent[], head: number): ApprovalRecord["state"] {
  const { type, position } = events.at(-1) as ApprovalEvent;
  const ending = endings[type];
  if (ending !== undefined) return ending;
  const [restored] = postings.matching([term("type", "LedgerRestored")], { first: position, last: head });
  if (restored !== undefined) return "cancelled";
  return events.some((event) => event.type === "ApprovalGranted") ? "approved" : "pending";
}

/** An approval as it stood at `head`. Only a forged history has one that nobody asked for. */
export function approvalAt(index: AuditIndex, id: string, head: number): ApprovalRecord | undefined {
  const events = approvalEvents(index, { id, last: head });
  const [first, last] = [events[0], events.at(-1)];
  if (first?.type !== "ApprovalRequested" && first?.type !== "BreakGlassUsed") return undefined;
  const broke = last?.type === "BreakGlassUsed" ? last.data.person : undefined;
  return {
    approval: id,
    state: stateAfter(index, events, head),
    ...askedInWords({ ...first.data, run: last?.data.run ?? first.data.run }),
    approvers: last?.type === "ApprovalUsed" ? last.data.approvers : broke ? [] : votersIn(events),
    break_glass: broke,
    denied_by: last?.type === "ApprovalDenied" ? last.data.person : undefined,
  };
}

/** Finds the approvals behind a hand-over in a range: its run grant's, and its own. */
export function approvalsBehind(
  { sql }: AuditIndex,
  range: PositionRange,
): ((position: number, grant: number) => string[]) | undefined {
  if (sql.value("SELECT 1 FROM approved") === undefined) return undefined;
  const text = "SELECT position, approval FROM approved WHERE grant IS NULL AND position BETWEEN :first AND :last";
  const ofUses = new Map(
    sql.rows<{ position: number; approval: string }>(text, range).map((row) => [row.position, row.approval]),
  );
  const ofGrants = new Map<number, string | undefined>();
  return (position, grant) => {
    if (!ofGrants.has(grant)) ofGrants.set(grant, sql.value("SELECT approval FROM approved WHERE grant = ?", grant));
    return [ofGrants.get(grant), ofUses.get(position)].filter((id) => id !== undefined);
  };
}

/** The secrets and capabilities of the hand-overs that pass, by the approval behind them. */
function namesByApproval(index: AuditIndex, range: PositionRange, passes: HandoverTest): Map<string, string[]> {
  const behind = approvalsBehind(index, range);
  if (behind === undefined) return new Map();
  const receipts = new Map<string, Set<number>>();
  index.handovers.scan(range, (position, receipt, grant) => {
    for (const id of passes(receipt, grant) ? behind(position, grant) : [])
      receipts.set(id, (receipts.get(id) ?? new Set<number>()).add(receipt));
    return true;
  });
  const namesOf = (keys: Set<number>): string[] => {
    const handed = [...keys].map((key) => index.handovers.receipt(key));
    return union(handed.flatMap(({ kind, name }) => (kind === "manager_use" ? [] : name)));
  };
  return new Map([...receipts].map(([id, keys]) => [id, namesOf(keys)]));
}

/** The approvals behind a suspect's hand-overs, and those that a person or a credential voted for. */
export function approvalsInExposure(
  index: AuditIndex,
  { person, credential }: { readonly person?: string | undefined; readonly credential?: string | undefined },
  { range, head }: { readonly range: PositionRange; readonly head: number },
  passes: HandoverTest,
): Pick<ExposureAnswer, "approvals" | "approved"> {
  const told = (id: string, names: string[] = []): NonNullable<ExposureAnswer["approvals"]> => {
    const record = approvalAt(index, id, head);
    return record === undefined ? [] : [{ ...record, names }];
  };
  const approvals = [...namesByApproval(index, range, passes)].flatMap(([id, names]) => told(id, names));

  const text = `SELECT approval, min(position) AS position FROM approval_events
                WHERE type = 'ApprovalVoted' AND position BETWEEN :first AND :last
                AND :voter IN (event ->> '$.data.person', event ->> '$.actor.id') GROUP BY approval ORDER BY 2`;
  const voter = person ?? credential;
  const votes =
    voter === undefined ? [] : index.sql.rows<{ approval: string; position: number }>(text, { ...range, voter });
  // What a vote let through may have come after the period.
  const ledTo = votes[0] && namesByApproval(index, { first: votes[0].position, last: head }, () => true);
  const approved = votes.flatMap(({ approval, position }) =>
    told(approval, ledTo?.get(approval)).map((each) => ({ ...each, position, at: index.stamps.textOf(position) })),
  );
  return { ...(approvals.length > 0 && { approvals }), ...(approved.length > 0 && { approved }) };
}

export function brokenGlass({ sql }: AuditIndex, range: PositionRange): Found[] {
  const text = "SELECT event FROM approval_events WHERE type = 'BreakGlassUsed' AND position BETWEEN :first AND :last";
  return sql.values<string>(text, range).map((json) => {
    const { position, data }: LedgerEvent<"BreakGlassUsed"> = JSON.parse(json);
    const { request, principal, run, policies } = askedInWords(data);
    const message = `${data.person} broke glass for the run ${run} to ${request}, without the approval ${policies.join(" and ")} (${data.approval})`;
    return { kind: "break_glass", position, principal, person: data.person, message };
  });
}
