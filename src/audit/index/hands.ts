import { LRUCache } from "lru-cache";
import type { Actor } from "../../events/fields.js";
import type { LedgerEvent } from "../../events/index.js";
import { stackTerms, term } from "./postings.js";
import type { Sql } from "./sql.js";

const cachedIdsMax = 4096;
const none: readonly string[] = [];

export function credentialOf({ kind, id }: Actor): string | undefined {
  return kind === "rule" || kind === "run" || kind === "node" ? undefined : id;
}

/** The credential that an actor is, and the person whose that is. */
export function callerTerms(actor: Actor): string[] {
  const credential = credentialOf(actor);
  if (credential === undefined) return [];
  return [term("credential", credential), ...(actor.person === undefined ? [] : [term("person", actor.person)])];
}

/** The id under which those who chose a feed's address are kept. */
export function feedHands(feed: string): string {
  return `feed ${feed}`;
}

export function union(...lists: readonly (readonly string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? none))].sort();
}

/**
 * Who had a hand in an event, as terms: the credential and its person or the rule and its stack that acted, whoever
 * started that rule's run, and whoever had a hand in the token that was presented. The caller of a capability is named by its grant and its principal.
 */
export class Hands {
  readonly #sql: Sql;
  readonly #cache = new LRUCache<string, readonly string[]>({ max: cachedIdsMax });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Those of the event's run grant are in its profile, and may be left out here. */
  of({ type, rid, actor, data }: LedgerEvent): readonly string[] {
    if (actor.kind === "rule") {
      return [term("rule", `${actor.stack}/${actor.rule}`), ...stackTerms(actor.stack), ...this.#behind(rid)];
    }
    if (type === "FeedSecretUsed") return this.#behind(feedHands(data.feed));
    if (type === "LeaseExtended" || type === "LeaseRevoked") return this.#behind(data.lease);
    if (credentialOf(actor) !== undefined) return callerTerms(actor);
    return type !== "TokenIssued" && "token_id" in data && data.token_id ? this.#behind(data.token_id) : none;
  }

  /** Those behind a request that `_grant` judges. The request is recorded only after what its rules did. */
  ofJudged({ grant, token_id }: NonNullable<Actor["judging"]>, answerable: readonly string[]): string[] {
    return [term("grant", grant), ...answerable, ...(token_id === undefined ? none : this.#behind(token_id))];
  }

  /** `id` is a token's or a lease's id, or the request id of a stack run. */
  keep(id: string, hands: readonly string[]): void {
    if (hands.length === 0) return;
    const all = union(this.#behind(id), hands);
    this.#sql.run("INSERT OR REPLACE INTO hands VALUES (?, ?)", id, JSON.stringify(all));
    this.#cache.set(id, all);
  }

  #behind(id: string): readonly string[] {
    const cached = this.#cache.get(id);
    if (cached !== undefined) return cached;
    const json = this.#sql.value<string>("SELECT terms FROM hands WHERE id = ?", id);
    const hands: readonly string[] = json === undefined ? none : JSON.parse(json);
    this.#cache.set(id, hands);
    return hands;
  }
}
