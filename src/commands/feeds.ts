import { type FeedSecretUse, type FeedSettings, feedsMax, keyOverlapMs, secretsNamedBy } from "../events/feeds.js";
import { type SealedRef, tenantScope } from "../events/fields.js";
import type { NewEvent } from "../events/index.js";
import { tenantStackName } from "../events/names.js";
import { type Feed, secretUseKey } from "../projections/feeds.js";
import { liveSecret } from "../projections/secrets.js";
import type { State } from "../projections/state.js";
import { keyOf, rows } from "../projections/table.js";
import { type Accepted, accept, type Decider, type Declined, isDeclined, refuse, reply } from "./decision.js";
import { refuseManagers } from "./secrets.js";
import { catalogueOf } from "./stacks/catalogue.js";

/** Removed feeds that have yet to deliver count too. */
const unendedFeedsMax = 2 * feedsMax;

function recording(...events: NewEvent[]): Accepted<void> {
  return accept(events, () => undefined);
}

function isOperatorsFile(state: State): true | undefined {
  return catalogueOf(state).stack(tenantStackName)?.byOperator;
}

/** Whether anyone but an admin chose the feed's address. */
export function hasOperatorsLimits(state: State, { removed, settings: { url_secret } }: Feed): boolean {
  if (url_secret !== undefined && state.operatorSecrets.get(url_secret)) return true;
  return (removed === undefined ? isOperatorsFile(state) : removed.byOperator) === true;
}

/** An apply, with its changes of feeds around it, so that a new feed and a removed one each deliver the whole apply. */
export function declaringFeeds<Answer>(
  declared: ReadonlyMap<string, FeedSettings>,
  apply: Decider<Answer>,
): Decider<Answer> {
  return (state, context) => {
    const applied = apply(state, context);
    if (applied.refusal !== undefined) return applied;
    const [present, before] = [rows(state.feeds), catalogueOf(state).access.feeds];
    if (new Set([...present.map(({ name }) => name), ...declared.keys()]).size > unendedFeedsMax) {
      return refuse("too_many", "too many removed feeds have yet to deliver; give some up with: txco feed drop NAME");
    }
    const begun = [...declared]
      .filter(([name, settings]) => JSON.stringify(before.get(name)) !== JSON.stringify(settings))
      .map(([feed, settings]): NewEvent => ({ type: "FeedDeclared", data: { feed, settings } }));
    const removed = present
      .filter(({ name, removed }) => removed === undefined && !declared.has(name))
      .map(
        ({ name }): NewEvent => ({ type: "FeedRemoved", data: { feed: name, by_operator: isOperatorsFile(state) } }),
      );
    return { ...applied, events: [...begun, ...applied.events, ...removed] };
  };
}

export function existingFeed(state: State, name: string): Feed | Declined {
  return state.feeds.get(name) ?? refuse("not_found", `there is no feed ${name}; see: txco feed list`);
}

export function rewindFeed(name: string, from: number): Decider<void> {
  return (state) => {
    const feed = existingFeed(state, name);
    return isDeclined(feed) ? feed : recording({ type: "FeedRewound", data: { feed: name, from } });
  };
}

/** Gives up on what a removed feed has yet to deliver. */
export function dropFeed(name: string, undelivered_from: number): Decider<void> {
  return (state) => {
    const feed = existingFeed(state, name);
    if (isDeclined(feed)) return feed;
    if (feed.removed === undefined) {
      return refuse("conflict", `the feed ${name} is in TENANT.yaml; take it out of there, and apply, first`);
    }
    return recording({ type: "FeedEnded", data: { feed: name, undelivered_from } });
  };
}

/** Ends a removed feed that has delivered everything, unless it was declared again or rewound meanwhile. */
export function endFeed({ name, revision }: Feed): Decider<void> {
  return (state) =>
    state.feeds.get(name)?.revision === revision ? recording({ type: "FeedEnded", data: { feed: name } }) : recording();
}

export function recordStall({ name, id }: Feed, from: number, error: string): Decider<void> {
  return (state) => {
    const feed = state.feeds.get(name);
    if (feed?.id !== id || feed.stalled) return recording();
    return recording({ type: "FeedStalled", data: { feed: name, from, error } });
  };
}

export function recordRecovery({ name }: Feed): Decider<void> {
  return (state) =>
    state.feeds.get(name)?.stalled ? recording({ type: "FeedRecovered", data: { feed: name } }) : recording();
}

export interface FeedSecret {
  readonly use: FeedSecretUse;
  readonly name: string;
  readonly version: number;
  readonly value: SealedRef;
  /** A signing key that has been rotated out. */
  readonly outgoing?: true;
}

/** The versions that a feed is to use now. One that is not stored, or was stored after its removal, is left out. */
export function secretsOfFeed(state: State, feed: Feed, now: number): FeedSecret[] {
  return secretsNamedBy(feed.settings).flatMap(({ use, name }): FeedSecret[] => {
    const secret = liveSecret(state, name, tenantScope);
    if (secret === undefined || feed.removed?.values.includes(secret.value.id) === false) return [];
    const { version, value, rotatedAt } = secret;
    const overlaps = use === "signing_key" && feed.startedAt <= rotatedAt && now < Date.parse(rotatedAt) + keyOverlapMs;
    const before = overlaps ? state.secretValues.get(keyOf(name, tenantScope, version - 1)) : undefined;
    const current = { use, name, version, value };
    return before ? [current, { use, name, version: version - 1, value: before, outgoing: true }] : [current];
  });
}

/** It changes whenever the feed's settings, secrets or limits do, which is a reason to try a failing feed again. */
export function termsOfFeed(state: State, feed: Feed): string {
  const versions = secretsNamedBy(feed.settings).map(({ name }) => liveSecret(state, name, tenantScope)?.version);
  return [feed.revision, hasOperatorsLimits(state, feed), ...versions].join();
}

/** Records each of these versions that is new to its destination. It answers false if the feed's `terms` have changed. */
export function recordFeedSecrets(name: string, terms: string, secrets: readonly FeedSecret[]): Decider<boolean> {
  return (state) => {
    const feed = state.feeds.get(name);
    if (feed === undefined || termsOfFeed(state, feed) !== terms) return reply(false);
    // An apply refuses this too, but does not see a feed that was removed and is still delivering.
    const refusal = refuseManagers(state, secrets);
    if (refusal !== undefined) return refusal;
    const address = secrets.find(({ use }) => use === "url");
    const destination = feed.settings.url ?? `secret:${address?.name} v${address?.version}`;
    const events = secrets
      .map(({ use, name, version }) => ({ feed: feed.name, scope: tenantScope, name, version, use, destination }))
      .filter((data) => !state.feedSecretUses.get(secretUseKey(data)))
      .map((data): NewEvent => ({ type: "FeedSecretUsed", data }));
    return accept(events, () => true);
  };
}
