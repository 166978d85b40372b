import { addressOf } from "../../events/feeds.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { PositionRange } from "../index/segments.js";
import { endOfUse, feedsUpTo, feedUsesUpTo, type PastFeed, routeOf } from "../questions/feeds.js";
import { secretLabel } from "../story/line.js";
import type { Row } from "./sections.js";

function stateOf({ removed, ended, undeliveredFrom, stall }: PastFeed): string {
  if (undeliveredFrom !== undefined) return `dropped, with the events from @${undeliveredFrom} on undelivered`;
  if (stall !== undefined) return `stuck at @${stall.from}: ${stall.error}`;
  return ended !== undefined ? "ended" : removed !== undefined ? "removed, and still delivering" : "active";
}

export function feedRows(index: AuditIndex, { range }: { range: PositionRange }): Row<"feeds">[] {
  const inUse = feedUsesUpTo(index, range.last).filter((receipt) => endOfUse(index, receipt) > range.last);
  const secretsOf = (name: string): string[] =>
    inUse.filter((receipt) => routeOf(receipt).feed === name).map(secretLabel);
  return feedsUpTo(index, range.last)
    .filter(({ name, ended = range.first }) => ended >= range.first || secretsOf(name).length > 0)
    .map((feed) => ({
      feed: feed.name,
      format: feed.settings.format,
      destination: addressOf(feed.settings),
      types: feed.settings.types?.join(" ") ?? "all",
      position: feed.began,
      at: index.stamps.textOf(feed.began),
      state: stateOf(feed),
      secrets: [...new Set(secretsOf(feed.name))].join(", "),
    }));
}
