import { type FeedSettings, keyOverlapMs } from "../../events/feeds.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { FeedRoute } from "../index/fold-feeds.js";
import { type Handed, type HandoverTest, nobody, type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { union } from "../index/hands.js";
import type { EventOf } from "../index/registry.js";
import { never } from "../index/schema.js";
import type { PositionRange } from "../index/segments.js";
import type { Found } from "./found.js";
import { versionRow } from "./values.js";

/** A feed, as the events up to some position tell of it. Its numbers are positions. */
export interface PastFeed {
  readonly name: string;
  readonly settings: FeedSettings;
  readonly began: number;
  removed?: number | undefined;
  ended?: number | undefined;
  undeliveredFrom?: number | undefined;
  stall?: { readonly position: number; readonly from: number; readonly error: string } | undefined;
}

export function feedsUpTo({ sql }: AuditIndex, head: number): PastFeed[] {
  const [ended, live] = [[] as PastFeed[], new Map<string, PastFeed>()];
  for (const json of sql.values<string>("SELECT event FROM feed_events WHERE position <= ? ORDER BY position", head)) {
    const { type, position, data }: EventOf<"feeds"> = JSON.parse(json);
    const feed = live.get(data.feed);
    if (type === "FeedDeclared") {
      live.set(data.feed, { name: data.feed, began: position, ...feed, settings: data.settings, removed: undefined });
    }
    if (feed === undefined) continue;
    if (type === "FeedRemoved") feed.removed = position;
    if (type === "FeedStalled") feed.stall = { position, from: data.from, error: data.error };
    if (type === "FeedRecovered") feed.stall = undefined;
    if (type === "FeedEnded") {
      ended.push({ ...feed, ended: position, undeliveredFrom: data.undelivered_from, stall: undefined });
      live.delete(data.feed);
    }
  }
  return [...ended, ...live.values()];
}

export function stuckFeeds(index: AuditIndex, head: number): Found[] {
  return feedsUpTo(index, head).flatMap(({ name, stall }): Found[] => {
    if (stall === undefined) return [];
    const message = `the feed ${name} has delivered nothing from @${stall.from} on: ${stall.error}`;
    return [{ kind: "feed_stuck", position: stall.position, name, message }];
  });
}

/** The first position at which a feed's use of a version is over. */
export function endOfUse(index: AuditIndex, receipt: ReceiptRow): number {
  const { retired, cause } = versionRow(index, receipt);
  if (routeOf(receipt).use !== "signing_key" || cause !== "rotated") return retired;
  return index.stamps.firstAfter(index.stamps.timeOf(retired) + keyOverlapMs) ?? never;
}

export function feedUsesUpTo({ sql }: AuditIndex, last: number): ReceiptRow[] {
  return sql.rows(
    `${selectReceipts} WHERE profile = ${nobody} AND kind = 'feed_use' AND first <= ? ORDER BY first`,
    last,
  );
}

/** A feed's use is recorded once and then goes on. These were recorded before a range, and reach into it. */
export function continuingUses(index: AuditIndex, range: PositionRange, passes: HandoverTest): Handed[] {
  return feedUsesUpTo(index, range.first - 1)
    .filter((receipt) => passes(receipt.key, nobody) && endOfUse(index, receipt) >= range.first)
    .map((receipt) => ({ ...receipt, count: 1, last: receipt.first }));
}

export function routeOf({ route }: ReceiptRow): FeedRoute {
  return JSON.parse(route);
}

/** Undefined if there are none. */
export function feedsIn(receipts: readonly ReceiptRow[]): string[] | undefined {
  const feeds = union(receipts.flatMap((receipt) => (receipt.kind === "feed_use" ? routeOf(receipt).feed : [])));
  return feeds.length === 0 ? undefined : feeds;
}
