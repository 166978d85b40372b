import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { ActivityAnswer } from "../views.js";
import { bucketed, increment } from "./buckets.js";
import { standpointOf, type When } from "./when.js";

const refusalTypes = ["SandboxRefused", "CapabilityRefused", "MintRefused", "CredentialRefused"];

/** How many releases, capability calls and refusals there were, over time. */
export function activity(index: AuditIndex, when: Omit<When, "at">, now: number): ActivityAnswer {
  const period = bucketed(index, when, now);
  const { range, buckets, bucketOf, zeros } = period;
  const [releases, calls, refusals] = [zeros(), zeros(), zeros()];
  const receiptsOf = (kind: string): Set<number> =>
    new Set(index.sql.values("SELECT key FROM receipts WHERE kind = ?", kind));
  const [called, usedByRules] = [receiptsOf("capability_call"), receiptsOf("rule_use")];
  index.handovers.scan(range, (position, receipt) => {
    if (!usedByRules.has(receipt)) increment(called.has(receipt) ? calls : releases, bucketOf(position));
    return true;
  });
  for (const type of refusalTypes) {
    for (const position of index.postings.matching([term("type", type)], range)) {
      increment(refusals, bucketOf(position));
    }
  }
  return { ...standpointOf(period, range.last), buckets, releases, calls, refusals };
}
