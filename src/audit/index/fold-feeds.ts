import type { EventData, LedgerEvent } from "../../events/index.js";
import { nobody } from "./handovers.js";
import { feedHands } from "./hands.js";
import type { IndexTables } from "./index-tables.js";
import type { EventOf } from "./registry.js";

/** The `route` of a feed's use of a secret, as JSON. */
export interface FeedRoute extends Pick<EventData<"FeedSecretUsed">, "feed" | "use"> {
  readonly target: string;
}

/** Keeps the life of each feed, and its uses of secrets. Whoever chose its address has a hand in those. */
export function foldFeed(index: IndexTables, event: EventOf<"feeds">, hands: readonly string[]): void {
  const { type, position, data } = event;
  if (type === "FeedSecretUsed") {
    addUse(index, event, hands);
    return;
  }
  index.sql.run("INSERT INTO feed_events VALUES (?, ?)", position, JSON.stringify(event));
  if (type === "FeedDeclared") index.hands.keep(feedHands(data.feed), hands);
}

function addUse(index: IndexTables, { position, data }: LedgerEvent<"FeedSecretUsed">, hands: readonly string[]): void {
  const { feed, name, scope, version, use, destination: target } = data;
  const route = JSON.stringify({ feed, use, target } satisfies FeedRoute);
  const how = { kind: "feed_use" as const, profile: nobody, route, overrode: "", hands: JSON.stringify(hands) };
  index.handovers.add(position, nobody, { name, scope, version, ...how });
  if (use !== "url") return;
  const setters = "SELECT term FROM setters JOIN versions USING (stored) WHERE name = ? AND scope = ? AND version = ?";
  index.hands.keep(feedHands(feed), index.sql.values(setters, name, scope, version));
}
