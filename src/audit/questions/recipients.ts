import type { AuditIndex } from "../index/audit-index.js";
import { type Receipt, type ReceiptRow, selectReceipts, type Tally, totalOf } from "../index/handovers.js";
import type { Recipient, Tick } from "../views.js";
import type { Bucketed } from "./buckets.js";
import { inKeyOrder } from "./collections.js";
import { continuingUses, routeOf } from "./feeds.js";
import { serverOf } from "./lease-exposure.js";
import { momentOf } from "./when.js";

type Version = Pick<Receipt, "scope" | "version">;

/** One recipient's hand-overs of one version, by bucket. */
interface Share extends Version, Omit<Recipient, "count"> {
  readonly tallies: Map<number, Tally>;
}

export interface Recipients {
  names(kind: Recipient["kind"]): string[];
  ticks(kind: Recipient["kind"], name: string): Tick[];
  ofVersion(version: Version): { releases: number; rule_uses: number; by: Recipient[] };
}

function recipientOf(receipt: ReceiptRow): Omit<Recipient, "count"> {
  const { kind, principal, route } = receipt;
  if (kind === "feed_use") return { kind: "feed", name: routeOf(receipt).feed };
  if (kind === "manager_use") return { kind: "server", name: serverOf(receipt) };
  if (kind !== "rule_use") return { kind: "principal", name: principal };
  const { stack, rule }: { stack?: string; rule?: string } = JSON.parse(route);
  return { kind: "rule", name: [stack, rule].filter(Boolean).join("/") };
}

function sharesOf(index: AuditIndex, secret: string, { range, bucketOf }: Bucketed): Share[] {
  const shares = new Map<string, Share>();
  const byReceipt = new Map<number, Share["tallies"]>();
  const text = `${selectReceipts} WHERE name = ? AND kind NOT IN ('capability_call', 'use')`;
  for (const receipt of index.sql.rows<ReceiptRow>(text, secret)) {
    const [{ scope, version }, { kind, name }] = [receipt, recipientOf(receipt)];
    const key = `${kind} ${name} ${scope} ${version}`;
    const share = shares.get(key) ?? { kind, name, scope, version, tallies: new Map() };
    shares.set(key, share);
    byReceipt.set(receipt.key, share.tallies);
  }
  for (const use of continuingUses(index, range, (receipt) => byReceipt.has(receipt))) {
    byReceipt.get(use.key)?.set(0, { count: 1, first: range.first, last: range.first });
  }
  index.handovers.scan(range, (position, receipt) => {
    const tallies = byReceipt.get(receipt);
    if (tallies === undefined) return true;
    const { count = 0, first = position } = tallies.get(bucketOf(position)) ?? {};
    tallies.set(bucketOf(position), { count: count + 1, first, last: position });
    return true;
  });
  return inKeyOrder(shares).filter(({ tallies }) => tallies.size > 0);
}

/** Who received each version of a secret in a period, and when: the hand-overs that `audit releases` lists. */
export function recipientsOf(index: AuditIndex, secret: string, period: Bucketed): Recipients {
  const shares = sharesOf(index, secret, period);
  const ticksOf = ({ scope, version, tallies }: Share): Tick[] =>
    [...tallies.values()].map(({ count, first }) => ({ scope, version, count, first: momentOf(index, first) }));
  return {
    names: (kind) => [...new Set(shares.filter((share) => share.kind === kind).map(({ name }) => name))],
    ticks: (kind, name) =>
      shares
        .filter((share) => share.kind === kind && share.name === name)
        .flatMap(ticksOf)
        .sort((a, b) => a.first.position - b.first.position),
    ofVersion({ scope, version }) {
      const by = shares
        .filter((share) => share.scope === scope && share.version === version)
        .map(({ kind, name, tallies }) => ({ kind, name, count: totalOf([...tallies.values()]).count }));
      const total = (kind: Recipient["kind"]): number =>
        by.reduce((sum, each) => sum + (each.kind === kind ? each.count : 0), 0);
      return { releases: total("principal"), rule_uses: total("rule"), by };
    },
  };
}
