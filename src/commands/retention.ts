import type { EventData } from "../events/index.js";
import { erasuresPerEventMax } from "../events/ledger.js";
import { type RetainedKind, retainedKind } from "../events/retention.js";
import type { RetainedValue } from "../projections/retention.js";
import type { State } from "../projections/state.js";
import { keyOf, rows, under } from "../projections/table.js";
import { accept, type Decider, isoTime } from "./decision.js";
import { catalogueOf } from "./stacks/catalogue.js";

/** A value waits for others to share its erasure, for this share of its retention and no longer than the limit. */
const waitingShare = 0.01;
const waitingMsMax = 3_600_000;

/** The oldest values of a kind whose age counts from `cutoff` or earlier. `after` is the last of the page before. */
export function retainedUpTo(
  state: State,
  kind: RetainedKind,
  cutoff: number,
  limit: number,
  after?: RetainedValue,
): RetainedValue[] {
  const latest = isoTime(cutoff);
  const range = { prefix: under(kind), after: after && keyOf(kind, after.since, after.id), limit };
  return rows(state.retainedValues, range).filter(({ since }) => since <= latest);
}

/**
 * The next batch of each kind that is due. Values expire as steadily as they were written, so without the wait each
 * would cost two events and a write to the store of its own.
 */
export function expiredValues(state: State, now: number): EventData<"SealedValuesExpired">[] {
  const { retention: declared } = catalogueOf(state).access;
  return retainedKind.options.flatMap((kind) => {
    const retention = declared[kind];
    if (retention === undefined) return [];
    const cutoff = now - retention * 1000;
    const [oldest] = retainedUpTo(state, kind, cutoff, 1);
    if (oldest === undefined) return [];
    const values = retainedUpTo(state, kind, cutoff, erasuresPerEventMax);
    const waited = oldest.since <= isoTime(cutoff - Math.min(retention * 1000 * waitingShare, waitingMsMax));
    return waited || values.length === erasuresPerEventMax ? { kind, retention, values } : [];
  });
}

/** The retention is read in the writer, so an apply that lengthens it wins if it gets there first. */
export const expireValues: Decider<boolean> = (state, { now }) => {
  const batches = expiredValues(state, now);
  return accept(
    batches.map((data) => ({ type: "SealedValuesExpired", data })),
    () => batches.length > 0,
  );
};
