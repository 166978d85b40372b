import { variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import { findingKind } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { PositionRange } from "../index/segments.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import { findings } from "../questions/findings.js";
import { holders } from "../questions/holders.js";
import { releases } from "../questions/releases.js";
import { cursorOf } from "../questions/when.js";
import { storyOf } from "../story/index.js";
import { who } from "../story/line.js";
import { firstFormat, type ReportFormat } from "./formats.js";
import { typesIn } from "./registry.js";
import type { Row, SectionName } from "./sections.js";

export type Bodies = Pick<IndexedLedger, "bodies">;

/** Rows depend only on the events up to `range.last`, so a later export gives the same ones. */
export interface RowsAsked {
  readonly format: ReportFormat;
  readonly range: PositionRange;
  /** When the period ends, in epoch milliseconds. */
  readonly end: number;
  readonly unusedDays: number;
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

function told(types: readonly EventType[]): RowMaker<"changes"> {
  return async (index, { range }, source) =>
    (await eventsAt(index, source, positionsOf(index, types, range))).map((event) => {
      const { position, at, type, actor } = event;
      const { principal, name, reason } = event.data as Row<"changes">;
      return { position, at, type, by: who(actor), principal, name, reason, description: storyOf(event) };
    });
}

async function refusalRows(index: AuditIndex, { range }: RowsAsked, source: Bodies): Promise<Row<"refusals">[]> {
  const leadUp = { first: Math.max(0, range.first - leadUpEventsMax), last: range.last };
  const requests = index.postings.matching([term("verdict", "refuse"), term("type", "RequestDecided")], leadUp);
  const events = await eventsAt(index, source, [...requests, ...positionsOf(index, refusalTypes, leadUp)]);
  return events.flatMap(({ position, at, type, rid, actor, data }, order): Row<"refusals">[] => {
    if (position < range.first) return [];
    const { principal, run, grant, name, reason } = data as Row<"refusals">;
    const row = { position, at, type, principal, run, grant, name, reason, times: 1, rid, by: who(actor) };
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
      case "OpRefusalsRepeated":
        return [{ ...row, name: data.op, times: data.count, rid: data.first_rid }];
      default:
        return type === "CapabilityRefused" || type === "NetworkRefused" ? [row] : [];
    }
  });
}

function holderRows(index: AuditIndex, { range }: RowsAsked): Row<"holders">[] {
  return holders(index, { at: `@${range.last}` }).items.map(({ standing_grant: grant, handed, ...holder }) => ({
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
    last_use: handed?.last_at,
    uses: handed?.count ?? 0,
  }));
}

function releaseRows(index: AuditIndex, { range }: RowsAsked): Row<"releases">[] {
  const { items } = releases(index, { cursor: cursorOf(range), limit: Number.POSITIVE_INFINITY });
  return items.map(({ secret, capability, chain, overrode, credentials, rules, callers, ...rest }) => ({
    ...rest,
    name: secret ?? capability,
    chain: chain.join(" "),
    overrode: overrode?.join(" "),
    credentials: credentials.join(" "),
    rules: rules.join(" "),
    callers: callers.join(" "),
  }));
}

function findingRows(index: AuditIndex, { format, range, end, unusedDays }: RowsAsked): Row<"findings">[] {
  // Only a cursor pins both the last position and the time from which idle days are counted.
  const params = { from: `@${range.first}`, cursor: `0-${range.last}-${end}`, unused_days: unusedDays };
  const rank = (kind: (typeof findingKind.options)[number]): number => findingKind.options.indexOf(kind);
  return findings(index, { ...params, rotationByVersion: format === firstFormat })
    .items.sort((a, b) => rank(a.kind) - rank(b.kind) || a.position - b.position || (a.message < b.message ? -1 : 1))
    .map(({ message, ...rest }) => ({ ...rest, finding: message }));
}

type RowMaker<Name extends SectionName> = (
  index: AuditIndex,
  asked: RowsAsked,
  source: Bodies,
) => Row<Name>[] | Promise<Row<Name>[]>;

export const rowMakers: { readonly [Name in SectionName]: RowMaker<Name> } = {
  findings: findingRows,
  holders: holderRows,
  changes: told(changeTypes),
  releases: releaseRows,
  refusals: refusalRows,
  "audit-access": told(accessTypes),
};
