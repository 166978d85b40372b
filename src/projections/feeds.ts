import { type FeedSettings, secretsNamedBy } from "../events/feeds.js";
import { tenantScope } from "../events/fields.js";
import type { EventData } from "../events/index.js";
import { type LedgerRows, ledgerFacts } from "./ledger.js";
import type { Projection } from "./projection.js";
import { liveSecret, type SecretRows } from "./secrets.js";
import { keyOf, required, rows, under } from "./table.js";

const rewindsKeptMax = 16;

/** An order to send again from `to`, given by the event at `position`. Positions repeat across epochs. */
export interface Rewind {
  readonly epoch: number;
  readonly position: number;
  readonly to: number;
}

interface Removal {
  readonly position: number;
  readonly byOperator?: true | undefined;
  /** The ids of its secrets' values then. A rotation that follows a removal must not reach the receiver. */
  readonly values: readonly string[];
}

/** How far a feed has got is not here, since that is no history: it is in a slot. */
export interface Feed {
  readonly name: string;
  /** Of the event that began it, which tells it from an earlier feed of its name. */
  readonly id: string;
  readonly start: number;
  readonly startedAt: string;
  readonly settings: FeedSettings;
  /** The position of the last event that changed or rewound it. */
  readonly revision: number;
  /** In order, each to a later position than the one before. */
  readonly rewinds: readonly Rewind[];
  readonly removed?: Removal | undefined;
  readonly stalled?: true | undefined;
}

export interface FeedRows {
  /** By name, until each has ended. */
  feeds: Feed;
  /** By `secretUseKey`. */
  feedSecretUses: true;
  /** By name, the tenant's secrets whose current version no admin stored. As an address, each has an operator's limits. */
  operatorSecrets: true;
}

export function secretUseKey({ feed, name, version, use, destination }: EventData<"FeedSecretUsed">): string {
  return keyOf(feed, name, version, use, destination);
}

function rewound(feed: Feed, rewind: Rewind): Feed {
  const rewinds = [...feed.rewinds.filter(({ to }) => to < rewind.to), rewind];
  // The oldest two become one that goes as far back as either, which can only repeat work.
  if (rewinds.length > rewindsKeptMax)
    rewinds.splice(0, 2, { ...(rewinds[1] as Rewind), to: (rewinds[0] as Rewind).to });
  return { ...feed, rewinds, revision: rewind.position };
}

export const feedTables: Projection<FeedRows, LedgerRows & SecretRows> = {
  tables: ["feeds", "feedSecretUses", "operatorSecrets"],
  folds: {
    FeedDeclared(tables, { id, position, at, data: { feed: name, settings } }) {
      const feed = tables.feeds.get(name) ?? { name, id, start: position, startedAt: at, rewinds: [] };
      tables.feeds.set(name, { ...feed, settings, revision: position, removed: undefined });
    },
    FeedRemoved(tables, { position, data: { feed: name, by_operator: byOperator } }) {
      const feed = required(tables.feeds, name);
      const values = secretsNamedBy(feed.settings).flatMap(
        (secret) => liveSecret(tables, secret.name, tenantScope)?.value.id ?? [],
      );
      tables.feeds.set(name, { ...feed, removed: { position, byOperator, values } });
    },
    FeedEnded(tables, { data: { feed } }) {
      tables.feeds.delete(feed);
      for (const [key] of tables.feedSecretUses.scan({ prefix: under(feed) })) tables.feedSecretUses.delete(key);
    },
    FeedRewound(tables, { position, data: { feed, from } }) {
      const rewind = { epoch: ledgerFacts(tables).epoch, position, to: from };
      tables.feeds.set(feed, rewound(required(tables.feeds, feed), rewind));
    },
    LedgerRestored(tables, { position, data: { epoch } }) {
      for (const feed of rows(tables.feeds))
        tables.feeds.set(feed.name, rewound(feed, { epoch, position, to: position }));
    },
    FeedStalled: (tables, { data: { feed } }) =>
      tables.feeds.set(feed, { ...required(tables.feeds, feed), stalled: true }),
    FeedRecovered: (tables, { data: { feed } }) =>
      tables.feeds.set(feed, { ...required(tables.feeds, feed), stalled: undefined }),
    FeedSecretUsed: (tables, { data }) => tables.feedSecretUses.set(secretUseKey(data), true),
    SecretVersionStored(tables, { actor, data: { scope, name } }) {
      if (scope !== tenantScope) return;
      if (actor.kind !== "admin") tables.operatorSecrets.set(name, true);
      else if (tables.operatorSecrets.get(name)) tables.operatorSecrets.delete(name);
    },
  },
};
