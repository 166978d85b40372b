import { LRUCache } from "lru-cache";
import { PackedRecords, type PositionRange, segmentEvents, segmentsOf } from "./segments.js";
import type { Sql } from "./sql.js";

const cachedReceiptsMax = 4096;
const wordsPerHandover = 3;

/** The key in place of a profile or a grant, for a rule's, a feed's or a source's own use of a secret. */
export const nobody = 0;

/**
 * A `use` is a request through the network, which hands nothing over unless the origin sends an `echo`.
 * A `manager_use` is the chassis's own, to make or destroy leases.
 */
export type HandoverKind =
  "release" | "rule_use" | "feed_use" | "capability_call" | "use" | "echo" | "lease" | "manager_use";

/** Whether a secret's value itself reached the work, a rule or a feed's receiver. */
export function isReceived({ kind }: Pick<Receipt, "kind">): boolean {
  return kind === "release" || kind === "rule_use" || kind === "feed_use" || kind === "echo";
}

/** The `route` of a use or an echo, as JSON. */
export interface NetworkRoute {
  readonly sandbox: string;
  readonly origin: string;
  readonly method?: string;
  readonly entry?: string;
}

/** One way in which something was handed over. It is stored once, however often it happens. */
export interface Receipt {
  readonly name: string;
  readonly kind: HandoverKind;
  readonly profile: number;
  /** Empty and 0 for a capability. A lease has its stack's scope, and 0. */
  readonly scope: string;
  readonly version: number;
  /** A release's sandbox, the rule and target of a rule's use, or a `NetworkRoute`. */
  readonly route: string;
  /** The checks that failed though a rule allowed it, joined by commas. */
  readonly overrode: string;
  /** A JSON list of terms: who had a hand in it, apart from those in its profile. */
  readonly hands: string;
}

export interface ReceiptRow extends Receipt {
  readonly key: number;
  readonly first: number;
  /** Empty for a rule's use. */
  readonly principal: string;
}

/** How often something happened, with its first and last positions. */
export interface Tally {
  count: number;
  first: number;
  last: number;
}

export type Handed = ReceiptRow & Tally;

/** Of at least one tally. */
export function totalOf(tallies: readonly Tally[]): Tally {
  return tallies.reduce((sum, { count, first, last }) => ({
    count: sum.count + count,
    first: Math.min(sum.first, first),
    last: Math.max(sum.last, last),
  }));
}

export const selectReceipts = `SELECT receipts.*, coalesce(principal, '') AS principal
                               FROM receipts LEFT JOIN profiles ON profiles.key = profile`;

export type HandoverTest = (receipt: number, grant: number) => boolean;

/** Every hand-over of each kind, as three words: its offset in its segment, its receipt, its grant. */
export class Handovers {
  readonly #sql: Sql;
  readonly #records: PackedRecords;
  readonly #receiptKeys = new LRUCache<string, number>({ max: cachedReceiptsMax });

  constructor(sql: Sql) {
    this.#sql = sql;
    this.#records = new PackedRecords(sql, "handovers");
  }

  /** Answers the receipt's key. */
  add(position: number, grant: number, receipt: Receipt): number {
    const key = this.#keyOf(receipt, position);
    this.#records.add(position, [position % segmentEvents, key, grant]);
    return key;
  }

  flush(): void {
    this.#records.flush();
  }

  receipt(key: number): ReceiptRow {
    return this.#sql.row(`${selectReceipts} WHERE receipts.key = ?`, key) as ReceiptRow;
  }

  /** Visits hand-overs in order, for as long as `visit` answers true. */
  scan(range: PositionRange, visit: (position: number, receipt: number, grant: number) => boolean): void {
    for (const segment of segmentsOf(range)) {
      const words = this.#records.read(segment);
      for (let at = 0; at < words.length; at += wordsPerHandover) {
        const position = segment * segmentEvents + (words[at] as number);
        if (position < range.first || position > range.last) continue;
        if (!visit(position, words[at + 1] as number, words[at + 2] as number)) return;
      }
    }
  }

  /** Counts the hand-overs that pass the test, for each of their receipts. */
  tally(range: PositionRange, passes: HandoverTest): Handed[] {
    const tallies = new Map<number, Tally>();
    this.scan(range, (position, receipt, grant) => {
      if (!passes(receipt, grant)) return true;
      const tally = tallies.get(receipt);
      if (tally === undefined) tallies.set(receipt, { count: 1, first: position, last: position });
      else {
        tally.count += 1;
        tally.last = position;
      }
      return true;
    });
    const text = `${selectReceipts} WHERE receipts.key IN (SELECT value FROM json_each(?))`;
    const receipts = this.#sql.rows<ReceiptRow>(text, JSON.stringify([...tallies.keys()]));
    return receipts.map((receipt) => Object.assign(receipt, tallies.get(receipt.key)));
  }

  #keyOf({ name, kind, profile, scope, version, route, overrode, hands }: Receipt, position: number): number {
    const cacheKey = `${name} ${kind} ${profile} ${scope} ${version} ${overrode} ${hands} ${route}`;
    const cached = this.#receiptKeys.get(cacheKey);
    if (cached !== undefined) return cached;
    const columns = [name, kind, profile, scope, version, route, overrode, hands];
    const select = `SELECT key FROM receipts
                    WHERE (name, kind, profile, scope, version, route, overrode, hands) = (?, ?, ?, ?, ?, ?, ?, ?)`;
    let key = this.#sql.value<number>(select, ...columns);
    if (key === undefined) {
      key = this.#sql.run("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ...columns, position);
      this.#sql.run("INSERT OR IGNORE INTO receipt_terms SELECT value, ? FROM json_each(?)", key, hands);
    }
    this.#receiptKeys.set(cacheKey, key);
    return key;
  }
}
