import { variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import { stagingOf } from "../../projections/access.js";
import { type Finding, type FindingsAnswer, findingKind } from "../answers.js";
import { approversInWords, neededInWords } from "../approval-record.js";
import { isHold } from "../holds.js";
import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { PositionRange } from "../index/segments.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import { indexBy } from "../questions/collections.js";
import { findings } from "../questions/findings.js";
import { holders } from "../questions/holders.js";
import { Roster } from "../questions/people.js";
import { releases } from "../questions/releases.js";
import { cursorOf } from "../questions/when.js";
import { storyOf } from "../story/index.js";
import { who } from "../story/line.js";
import { approvalRows } from "./approval-rows.js";
import { feedRows } from "./feed-rows.js";
import { firstFormat, type ReportFormat } from "./formats.js";
import { leaseRows } from "./lease-rows.js";
import type { Basis } from "./manifest.js";
import { typesIn } from "./registry.js";
import type { Row, SectionName } from "./sections.js";

export type Bodies = Pick<IndexedLedger, "bodies">;

/** Rows depend only on the events up to `last`, so a later export gives the same ones. */
export interface RowsAsked {
  readonly format: ReportFormat;
  readonly range: PositionRange;
  readonly isFirstPart?: boolean;
  /** The last position of the whole period. */
  readonly last: number;
  /** When the period ends, in epoch milliseconds. */
  readonly end: number;
  readonly unusedDays: number;
  readonly names?: Basis["names"];
}

const changeTypes = typesIn("changes");
const accessTypes = typesIn("audit-access");
const refusalTypes = typesIn("refusals");
/** An opening's requests and charges come just before its outcome. */
const leadUpEventsMax = 2 * variablesPerOpeningMax;

/** Whether a report may read this event's own text, and not only what the index keeps of it. */
export function isQuoted({ type, data }: LedgerEvent): boolean {
  if (type === "RequestDecided") return data.verdict === "refuse";
  return changeTypes.includes(type) || accessTypes.includes(type) || refusalTypes.includes(type);
}

function positionsOf({ postings }: AuditIndex, types: readonly EventType[], range: PositionRange): number[] {
  return types.flatMap((type) => [...postings.matching([term("type", type)], range)]);
}

async function eventsAt(index: AuditIndex, source: Bodies, positions: number[]): Promise<LedgerEvent[]> {
  const events: LedgerEvent[] = [];
  const inOrder = positions.sort((a, b) => a - b);
  for await (const body of source.bodies(index, inOrder)) events.push(JSON.parse(body));
  return events;
}

function toldRow(event: LedgerEvent, { position, at }: LedgerEvent = event): Row<"changes"> {
  const { principal, name, reason } = event.data as Row<"changes">;
  return { position, at, type: event.type, by: who(event.actor), principal, name, reason, description: storyOf(event) };
}

/** A staged change has its row at the activation that made it effective, and none if there was none. */
async function changeRows(index: AuditIndex, { range }: RowsAsked, source: Bodies): Promise<Row<"changes">[]> {
  const rows: Row<"changes">[] = [];
  for (const event of await eventsAt(index, source, positionsOf(index, changeTypes, range))) {
    if (event.type === "StacksActivated" && event.data.staging !== undefined) {
      const positions = index.sql.values<number>("SELECT position FROM staged WHERE effective = ?", event.position);
      for (const staged of await eventsAt(index, source, positions)) rows.push(toldRow(staged, event));
    }
    if (stagingOf(event) === undefined) rows.push(toldRow(event));
  }
  return rows;
}

async function accessRows(index: AuditIndex, { range }: RowsAsked, source: Bodies): Promise<Row<"audit-access">[]> {
  return (await eventsAt(index, source, positionsOf(index, accessTypes, range))).map((event) => toldRow(event));
}

async function refusalRows(index: AuditIndex, { range }: RowsAsked, source: Bodies): Promise<Row<"refusals">[]> {
  const leadUp = { first: Math.max(0, range.first - leadUpEventsMax), last: range.last };
  const requests = index.postings.matching([term("verdict", "refuse"), term("type", "RequestDecided")], leadUp);
  const recorded = await eventsAt(index, source, [...requests, ...positionsOf(index, refusalTypes, leadUp)]);
  const events = recorded.filter((event) => !isHold(event));
  return events.flatMap(({ position, at, type, rid, actor, data }, order): Row<"refusals">[] => {
    if (position < range.first) return [];
    const { principal, run, grant, name, reason, origin } = data as Row<"refusals">;
    const row = { position, at, type, principal, run, grant, name, reason, times: 1, rid, by: who(actor), origin };
    const before = events[order - 1];
    switch (type) {
      case "SandboxRefused": {
        const refused = before?.type === "RequestDecided" && before.rid === rid ? before.data.name : undefined;
        return [{ ...row, name: refused, sandboxes: data.sandbox ?? data.sandboxes.join(" ") }];
      }
      case "MintRefused":
        return [{ ...row, grant: data.parent, sandboxes: data.allow.join(" "), reason: data.code }];
      case "RefusalsRepeated":
        return [{ ...row, sandboxes: data.sandbox, times: data.count, rid: data.first_rid }];
      case "CredentialRefused":
        return [{ ...row, name: data.op, reason: data.cause }];
      case "SignInRefused":
        return [{ ...row, name: "sign-in", by: data.person ?? `a token of ${data.issuer}` }];
      case "OpRefusalsRepeated":
        return [{ ...row, name: data.op, times: data.count, rid: data.first_rid }];
      default:
        return type === "CapabilityRefused" || type === "NetworkRefused" ? [row] : [];
    }
  });
}

function holderRows(index: AuditIndex, { range }: RowsAsked): Row<"holders">[] {
  const { items, actors } = holders(index, { at: `@${range.last}` });
  const actorsOf = indexBy(actors, ({ principal }) => [principal]);
  return items.map(({ standing_grant: grant, handed, used, ...holder }) => ({
    principal: holder.principal,
    kind: holder.kind,
    name: holder.name,
    stack: grant?.stack,
    grant: grant?.id,
    position: grant?.position,
    granted_at: holder.since,
    granted_by: grant && who(grant.granted_by),
    reason: grant?.reason,
    disabled: holder.disabled,
    last_use: (used ?? handed)?.last_at,
    uses: (used ?? handed)?.count ?? 0,
    verb: holder.verb ?? (holder.kind === "capability" ? "invoke" : "release"),
    could_act: actorsOf(holder.principal)
      .map(({ name }) => name)
      .join("; "),
    approval: holder.approval && neededInWords(holder.approval),
    handed_to: handed?.people.join(" "),
  }));
}

function releaseRows(index: AuditIndex, { range, isFirstPart }: RowsAsked): Row<"releases">[] {
  const { items } = releases(index, {
    cursor: cursorOf(range),
    isFirstPage: isFirstPart,
    limit: Number.POSITIVE_INFINITY,
  });
  return items.map(({ secret, capability, chain, overrode, credentials, rules, callers, people, claims, ...rest }) => ({
    ...rest,
    people: people.join(" "),
    claims: claims?.map(({ name, value }) => `${name}=${value}`).join(" "),
    name: secret ?? capability ?? rest.source,
    chain: chain.join(" "),
    overrode: overrode?.join(" "),
    credentials: credentials.join(" "),
    rules: rules.join(" "),
    callers: callers.join(" "),
    approval: rest.approvals?.map(({ approval }) => approval).join(" "),
    approvers: rest.approvals?.map(approversInWords).join("; "),
  }));
}

function findingsOf(index: AuditIndex, { format, range, end, unusedDays }: RowsAsked): FindingsAnswer {
  // Only a cursor pins both the last position and the time from which idle days are counted.
  const params = { from: `@${range.first}`, cursor: `0-${range.last}-${end}`, unused_days: unusedDays };
  return findings(index, { ...params, rotationByVersion: format === firstFormat });
}

function byUrgency(a: Finding, b: Finding): number {
  const rank = ({ kind }: Finding): number => findingKind.options.indexOf(kind);
  return rank(a) - rank(b) || a.position - b.position || (a.message < b.message ? -1 : 1);
}

function findingRows(index: AuditIndex, asked: RowsAsked): Row<"findings">[] {
  return findingsOf(index, asked)
    .items.sort(byUrgency)
    .map(({ message, ...rest }) => ({ ...rest, finding: message }));
}

function acceptedRows(index: AuditIndex, asked: RowsAsked): Row<"accepted">[] {
  if (index.sql.value("SELECT 1 FROM acceptances") === undefined) return [];
  return findingsOf(index, asked)
    .accepted.sort(byUrgency)
    .map(({ message, acceptance: { at, by, reason, until }, ...rest }) => ({
      ...rest,
      ...{ finding: message, accepted_at: at, accepted_by: who(by), reason, until },
    }));
}

function peopleRows(index: AuditIndex, { range, end, names = [] }: RowsAsked): Row<"people">[] {
  const nameOf = new Map(names.map(({ person, name }) => [person, name]));
  return new Roster(index, { head: range.last, moment: end }).people().map((person) => ({
    ...{ person: person.handle, name: nameOf.get(person.handle), disabled: person.disabled, added_at: person.added.at },
    ...{ groups: person.groups.join(" "), roles: person.roles.join(" "), edits: person.edits.join(" ") },
    may_run: person.may_run
      .map(
        ({ principal, sandboxes, until }) =>
          `${principal} (${sandboxes?.join(", ")}${until ? `; until ${until}` : ""})`,
      )
      .join(", "),
    ...{ last_sign_in: person.last_sign_in_at, last_use: person.last_release_at, uses: person.releases },
    still_current: person.current.join(" "),
  }));
}

function workloadRows(index: AuditIndex, { range, end }: RowsAsked): Row<"workloads">[] {
  return new Roster(index, { head: range.last, moment: end })
    .workloads()
    .map(({ name, sandboxes, releases, last_release_at, ...rest }) => ({
      ...rest,
      ...{ workload: name, sandboxes: sandboxes?.join(" "), last_use: last_release_at, uses: releases },
    }));
}

type RowMaker<Name extends SectionName> = (
  index: AuditIndex,
  asked: RowsAsked,
  source: Bodies,
) => Row<Name>[] | Promise<Row<Name>[]>;

export const rowMakers: { readonly [Name in SectionName]: RowMaker<Name> } = {
  findings: findingRows,
  accepted: acceptedRows,
  approvals: approvalRows,
  people: peopleRows,
  workloads: workloadRows,
  holders: holderRows,
  feeds: feedRows,
  leases: leaseRows,
  changes: changeRows,
  releases: releaseRows,
  refusals: refusalRows,
  "audit-access": accessRows,
};
