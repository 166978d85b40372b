import { isoTime } from "../../commands/decision.js";
import { Refused } from "../../ledger/errors.js";
import { parseTime } from "../../system/time.js";
import type { Occurrences, Standpoint } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { Tally } from "../index/handovers.js";
import type { PositionRange } from "../index/segments.js";
import type { Moment } from "../views.js";

/** Each is a time as users write it, or `@POSITION`. */
export interface When {
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  /** Answer as the ledger stood then. */
  readonly at?: string | undefined;
}

/** One end of a period: a position, and the time that it was asked by, if it was. */
interface Bound {
  readonly position: number;
  readonly time?: number;
}

export interface Period {
  readonly range: PositionRange;
  /** The last event that may be taken into account, and the time then. */
  readonly head: number;
  readonly moment: number;
  readonly backwards: boolean;
}

const edges = { from: "start", to: "end", at: "as of" } as const;

function boundOf(index: AuditIndex, field: keyof When, text: string, now: number): Bound {
  const [, digits] = /^\s*@(\d{1,15})\s*$/.exec(text) ?? [];
  if (digits !== undefined) {
    // A follower starts at the position that the next event will have.
    if (Number(digits) < index.size + (field === "from" ? 1 : 0)) return { position: Number(digits) };
    throw new Refused("invalid_arg", `${field}: the ledger's last event is at position ${index.size - 1}`);
  }
  const time = parseTime(text, edges[field], now);
  if (time === undefined) {
    const forms = "2026-03-02T10:00:00Z (with its zone), 2026-03-02, now, an age such as 2h, or @POSITION";
    throw new Refused("invalid_arg", `${field}: must be a time such as ${forms}`);
  }
  if (field === "from") return { position: index.stamps.firstAfter(time - 1) ?? index.size, time };
  return { position: (index.stamps.firstAfter(time) ?? index.size) - 1, time };
}

function refuseIfReversed(from: Bound, to: Bound): void {
  const byTime = from.time !== undefined && to.time !== undefined;
  if (byTime ? from.time <= to.time : from.position <= to.position + ((from.time ?? to.time) === undefined ? 0 : 1)) {
    return;
  }
  const shown = ({ position, time }: Bound): string => (time === undefined ? `@${position}` : isoTime(time));
  throw new Refused("invalid_arg", `the period is reversed: from (${shown(from)}) is after to (${shown(to)})`);
}

/** "As of T" is the prefix before the first event stamped later than T, so a period is always a run of positions. */
export function periodOf(index: AuditIndex, when: When, now: number): Period {
  const [from, to, at] = (["from", "to", "at"] as const).map((field) => {
    const text = when[field];
    return text === undefined ? undefined : boundOf(index, field, text, now);
  });
  if (from && to) refuseIfReversed(from, to);
  const head = at?.position ?? index.size - 1;
  const moment = at === undefined ? now : at.time === undefined ? index.stamps.timeOf(head) : Math.min(at.time, now);
  const range = { first: from?.position ?? 0, last: Math.min(to?.position ?? head, head) };
  const strays = (end: Bound | undefined): boolean =>
    end?.time !== undefined && index.stamps.wentBackwards({ first: end.position + 1, last: index.size }, end.time);
  return { range, head, moment, backwards: index.stamps.wentBackwards(range) || strays(to) || strays(at) };
}

/** A mistyped year must not read as a clean record. */
export function refuseIfNotBegun({ stamps }: AuditIndex, { from = "" }: When, now: number): void {
  if ((parseTime(from, "start", now) ?? 0) <= Math.max(now, stamps.latest)) return;
  throw new Refused("invalid_arg", `from: the period has not begun; it is now ${isoTime(now)}`);
}

export function standpointOf({ backwards }: Period, position: number): Standpoint {
  return { position, clock_went_backwards: backwards };
}

/** A cursor holds the positions that are left, so that later pages are not moved by new events or by the clock. */
export function cursorOf({ first, last }: PositionRange): string {
  return `${first}-${last}`;
}

export function rangeLeft(index: AuditIndex, cursor: string): PositionRange {
  const [first = 0, last = 0] = cursor.split("-").map(Number);
  return { first, last: Math.min(last, index.size - 1) };
}

export function momentOf({ stamps }: AuditIndex, position: number): Moment {
  return { position, at: stamps.textOf(position) };
}

export function occurrencesOf({ stamps }: AuditIndex, { count, first, last }: Tally): Occurrences {
  return {
    count,
    first_position: first,
    first_at: stamps.textOf(first),
    last_position: last,
    last_at: stamps.textOf(last),
  };
}
