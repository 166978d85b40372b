import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { ActivityAnswer } from "../views.js";
import { bucketed, increment } from "./buckets.js";
import { refusalsIn } from "./selections.js";
import { standpointOf, type When } from "./when.js";

const narrowestBucketMs = 60_000;

/** How many hand-overs of each kind there were over time, and how many refusals. */
export function activity(index: AuditIndex, when: Omit<When, "at">, now: number): ActivityAnswer {
  const period = bucketed(index, when, now, narrowestBucketMs);
  const { range, buckets, times, bucketOf, zeros } = period;
  const counted = (positions: Iterable<number>): number[] => {
    const counts = zeros();
    for (const position of positions) increment(counts, bucketOf(position));
    return counts;
  };
  const [releases, calls, rule_uses] = [zeros(), zeros(), zeros()];
  const receiptsOf = (kind: string): Set<number> =>
    new Set(index.sql.values("SELECT key FROM receipts WHERE kind = ?", kind));
  const [called, usedByRules] = [receiptsOf("capability_call"), receiptsOf("rule_use")];
  index.handovers.scan(range, (position, receipt) => {
    increment(called.has(receipt) ? calls : usedByRules.has(receipt) ? rule_uses : releases, bucketOf(position));
    return true;
  });
  const openings = counted(index.postings.matching([term("type", "SandboxOpened")], range));
  const counts = { releases, openings, calls, rule_uses, refusals: counted(refusalsIn(index, range)) };
  return { ...standpointOf(period, range.last), buckets, period: times, ...counts };
}
