import { isDeepStrictEqual } from "node:util";
import type { ApprovalRequester } from "../../events/approvals.js";
import type { LedgerEvent } from "../../events/index.js";
import { tenantStackName } from "../../events/names.js";
import { DeclaredAccess } from "../../stacks/access/declared-access.js";
import { dayMs } from "../../system/time.js";
import type { ApprovalRecord } from "../approval-record.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { ApprovalEvent } from "../index/fold-approvals.js";
import type { PositionRange } from "../index/segments.js";
import { approvalAt, approvalEvents, votersIn } from "../questions/approvals.js";
import { storyOf } from "../story/index.js";
import type { Row } from "./sections.js";

/** A change is listed with every approval that is asked for this soon after it, and with the first that is used. */
const recentMs = 7 * dayMs;

interface Change {
  readonly position: number;
  readonly text: string;
}

/** Each change to who may approve, by what it bears on: `policy NAME`, `person HANDLE` or `starters ISSUER`. */
function changesUpTo({ sql, files }: AuditIndex, last: number): Map<string, Change[]> {
  const changes = new Map<string, Change[]>();
  const add = (key: string, position: number, text: string): void => {
    if (!changes.get(key)?.push({ position, text })) changes.set(key, [{ position, text }]);
  };
  for (const json of sql.values<string>("SELECT event FROM voter_changes WHERE position <= ?", last)) {
    const event: LedgerEvent<"PersonAdded" | "PersonLinked" | "PersonEnabled" | "PersonClaimLinked"> = JSON.parse(json);
    const key = event.type === "PersonClaimLinked" ? `starters ${event.data.issuer}` : `person ${event.data.person}`;
    add(key, event.position, storyOf(event));
  }

  const text = `SELECT began FROM declarations WHERE stack = :stack AND began <= :last
                UNION SELECT ended FROM declarations WHERE stack = :stack AND ended <= :last ORDER BY 1`;
  let before = new DeclaredAccess([]);
  for (const position of sql.values<number>(text, { stack: tenantStackName, last })) {
    const after = new DeclaredAccess(files.stacksOf(tenantStackName, position));
    const differs = (read: (access: DeclaredAccess) => unknown): boolean =>
      !isDeepStrictEqual(read(before), read(after));
    for (const [name, { by, break_glass }] of after.approvals) {
      const was = before.approvals.has(name);
      if (differs(({ approvals }) => approvals.get(name)))
        add(`policy ${name}`, position, `the policy ${name} was ${was ? "changed" : "added"}`);
      for (const group of new Set(was ? [...by, ...break_glass].flatMap((who) => who.group ?? []) : [])) {
        if (differs(({ groups }) => groups.get(group)))
          add(`policy ${name}`, position, `the members of ${group} were changed`);
      }
    }
    for (const issuer of before.issuers.keys()) {
      if (differs(({ issuers }) => issuers.get(issuer)?.person_claim))
        add(`starters ${issuer}`, position, `the person_claim of ${issuer} was changed`);
    }
    before = after;
  }
  return changes;
}

/** The last use before a position of an approval whose list at `path` has an entry with this value at `field`. */
function lastUse({ sql }: AuditIndex, before: number, path: string, field: string, value: string): number {
  const text = `SELECT position FROM approval_events WHERE position < :before AND type = 'ApprovalUsed' AND EXISTS
                (SELECT 1 FROM json_each(event, :path) WHERE event ->> (fullkey || :field) = :value)
                ORDER BY position DESC LIMIT 1`;
  return sql.value<number>(text, { before, path, field, value }) ?? -1;
}

function changesFollowed(
  index: AuditIndex,
  changes: ReadonlyMap<string, Change[]>,
  { policies, break_glass }: ApprovalRecord,
  events: readonly ApprovalEvent[],
): Change[] {
  const [first, last] = [events[0], events.at(-1)] as [
    ApprovalEvent & { data: { requester: ApprovalRequester } },
    ApprovalEvent,
  ];
  const recent = index.stamps.firstAfter(Date.parse(first.at) - recentMs) ?? first.position;
  const since = (key: string, used: number): Change[] =>
    (changes.get(key) ?? []).filter(
      ({ position }) => position >= Math.min(recent, used + 1) && position < last.position,
    );
  const usedUnder = (policy: string): number => lastUse(index, first.position, "$.data.policies", ".name", policy);
  const { person, issuer } = first.data.requester;
  // A workload may be behind a credential or a rule that asks.
  const starters =
    person !== undefined
      ? []
      : [...changes.keys()].filter((key) => (issuer ? key === `starters ${issuer}` : key.startsWith("starters ")));
  const found = [
    ...policies.flatMap((name) => since(`policy ${name}`, usedUnder(name))),
    ...starters.flatMap((key) => since(key, Math.min(...policies.map(usedUnder)))),
    ...votersIn(events).flatMap((voter) =>
      since(`person ${voter}`, lastUse(index, first.position, "$.data.approvers", "", voter)),
    ),
    ...(break_glass === undefined ? [] : since(`person ${break_glass}`, recent)),
  ];
  return found.sort((a, b) => a.position - b.position);
}

/** Each approval that anything happened to in the period, as it stood at the period's end. */
export function approvalRows(index: AuditIndex, { range }: { range: PositionRange }): Row<"approvals">[] {
  const text = `SELECT approval FROM approval_events WHERE position BETWEEN :first AND :last
                GROUP BY approval ORDER BY max(position)`;
  const records = index.sql.values<string>(text, range).flatMap((id) => approvalAt(index, id, range.last) ?? []);
  if (records.length === 0) return [];
  const changes = changesUpTo(index, range.last);
  return records.map((record) => {
    const events = approvalEvents(index, { id: record.approval, last: range.last });
    const { position, at } = events.at(-1) as ApprovalEvent;
    const { state, approvers, break_glass, denied_by } = record;
    const voters = votersIn(events);
    const followed = voters.length > 0 || break_glass ? changesFollowed(index, changes, record, events) : [];
    return {
      ...record,
      ...{ position, at, policies: record.policies.join(" "), approvers: approvers.join(" ") },
      outcome: break_glass ? `${break_glass} broke glass` : denied_by ? `denied by ${denied_by}` : state,
      not_counted: voters.filter((voter) => !approvers.includes(voter)).join(" "),
      followed_change: followed.map((change) => `@${change.position} ${change.text}`).join("; "),
    };
  });
}
