import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { instant } from "../../events/fields.js";
import { Refused } from "../../ledger/errors.js";
import { parseTime } from "../../system/time.js";
import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import { standingDuring } from "../questions/lookups.js";
import { periodOf } from "../questions/when.js";

/** As it was typed. */
export const reportQuery = z.strictObject({
  from: z.string().max(64),
  to: z.string().max(64),
  unused_days: z.int().min(0),
});
export type ReportQuery = z.infer<typeof reportQuery>;

/** What a query comes to in one ledger. */
export const reportScope = z.strictObject({
  period: z.strictObject({ from: instant, to: instant }),
  /** Both are included, so `last` is `first - 1` in a period with no events. */
  positions: z.strictObject({ first: z.int().min(0), last: z.int().min(-1) }),
  reconciliation: z.strictObject({ opening: z.int(), granted: z.int(), ended: z.int(), closing: z.int() }),
  clock_went_backwards: z.boolean(),
});
export type ReportScope = z.infer<typeof reportScope>;

export function scopeOfReport(index: AuditIndex, query: ReportQuery, now: number): ReportScope {
  const { range, backwards } = periodOf(index, query, now);
  const from = Math.max(0, parseTime(query.from, "start", now) ?? index.stamps.timeOf(range.first));
  // A review cannot vouch for time that is still to come.
  const to = Math.max(0, Math.min(now, parseTime(query.to, "end", now) ?? index.stamps.timeOf(range.last)));
  if (from > now) throw new Refused("invalid_arg", `from: the period has not begun; it is now ${isoTime(now)}`);

  // The balances come from the grants and the movements from the events, so that the sum is a real check.
  const heldAt = (position: number): number =>
    new Set(standingDuring(index, { first: position, last: position }, {}).map(({ id }) => id)).size;
  // A staged event counts where it took effect, if it did.
  const staged = `SELECT total(effective BETWEEN :first AND :last) - total(position BETWEEN :first AND :last)
                  FROM staged WHERE type = :type`;
  const countOf = (type: string): number =>
    [...index.postings.matching([term("type", type)], range)].length +
    (index.sql.value(staged, { type, ...range }) as number);
  const reconciliation = {
    opening: heldAt(range.first - 1),
    granted: countOf("StandingGrantPut"),
    ended: countOf("StandingGrantRevoked"),
    closing: heldAt(range.last),
  };
  const period = { from: isoTime(from), to: isoTime(to) };
  return { period, positions: range, reconciliation, clock_went_backwards: backwards };
}

export function reconciles({ opening, granted, ended, closing }: ReportScope["reconciliation"]): boolean {
  return opening + granted - ended === closing;
}
