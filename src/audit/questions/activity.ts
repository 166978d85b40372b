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
  const series = {
    rule_use: zeros(),
    feed_use: zeros(),
    capability_call: zeros(),
    use: zeros(),
    echo: zeros(),
    manager_use: zeros(),
  };
  const releases = zeros();
  const text = "SELECT key, kind FROM receipts WHERE kind NOT IN ('release', 'lease')";
  const rows = index.sql.rows<{ key: number; kind: keyof typeof series }>(text);
  const seriesOf = new Map(rows.map(({ key, kind }) => [key, series[kind]]));
  index.handovers.scan(range, (position, receipt) => {
    increment(seriesOf.get(receipt) ?? releases, bucketOf(position));
    return true;
  });
  const { capability_call: calls, rule_use: rule_uses, use: network_uses, echo: echoes } = series;
  const openings = counted(index.postings.matching([term("type", "SandboxOpened")], range));
  const counts = {
    releases,
    openings,
    calls,
    rule_uses,
    network_uses,
    echoes,
    refusals: counted(refusalsIn(index, range)),
  };
  return { ...standpointOf(period, range.last), buckets, period: times, ...counts };
}
