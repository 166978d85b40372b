import { LRUCache } from "lru-cache";
import type { LedgerEvent } from "../../events/index.js";
import { credentialOf, union } from "./hands.js";
import { stackTerms, term, valuesOf } from "./postings.js";
import type { Profiles } from "./profiles.js";
import { never } from "./schema.js";
import type { Sql } from "./sql.js";

const cachedGrantsMax = 4096;

export type EndCause = "expired" | "closed" | "superseded" | "revoked";

export interface GrantRow {
  readonly key: number;
  readonly id: string;
  readonly profile: number;
  readonly run: string;
  readonly generation: number;
  readonly parent: number | null;
  readonly credential: string | null;
  readonly budget: number;
  readonly spent: number;
  readonly expires_at: number;
  readonly minted: number;
  readonly exhausted: number;
  readonly ended: number;
  readonly cause: EndCause | null;
  /** The ancestor or credential whose own end took this grant with it. */
  readonly through: string | null;
  /** The generation of its run that was live until this one was minted. */
  readonly renews: number | null;
}

/** What never changes about a run grant. */
export interface Grant extends Pick<GrantRow, "key" | "id" | "profile" | "run" | "generation" | "budget"> {
  /** The ids of its ancestors, from the root down. */
  readonly chain: readonly string[];
  /** As terms: its own and each ancestor's run and id. */
  readonly lineage: readonly string[];
  /** What its events are found by: its lineage, principal and stack, and whoever had a hand in minting it. */
  readonly terms: readonly string[];
}

export type Relative = Pick<GrantRow, "key" | "id" | "run" | "parent">;

/** Every run grant that there ever was, with the positions at which it began and ended. */
export class Grants {
  readonly #sql: Sql;
  readonly #profiles: Profiles;
  readonly #byId = new LRUCache<string, Grant>({ max: cachedGrantsMax });
  /** The totals that are not written yet, by key. */
  readonly #spent = new Map<number, number>();

  constructor(sql: Sql, profiles: Profiles) {
    this.#sql = sql;
    this.#profiles = profiles;
  }

  find(id: string): Grant | undefined {
    const cached = this.#byId.get(id);
    if (cached !== undefined) return cached;
    const row = this.#sql.row<GrantRow>("SELECT * FROM grants WHERE id = ?", id);
    return row && this.#remember(row, row.parent === null ? undefined : this.byKey(row.parent));
  }

  byKey(key: number): Grant {
    return this.find(this.#sql.value("SELECT id FROM grants WHERE key = ?", key) as string) as Grant;
  }

  mint(
    { position, actor, data }: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">,
    behind: readonly string[],
    parent?: Grant,
  ): Grant {
    const { grant: id, principal, stack, run, generation, budget, sandboxes } = data;
    const credential = credentialOf(actor);
    const above = parent && this.#profiles.get(parent.profile);
    const superseded = `SELECT key FROM grants INDEXED BY grants_by_life
                        WHERE ended = ? AND run = ? AND cause = 'superseded' AND through IS NULL`;
    const renews = this.#sql.value<number>(superseded, position - 1, run);
    // Whoever renews a run carries on the work of the people who began it.
    const earlier = renews === undefined ? [] : this.#profiles.get(this.byKey(renews).profile).hands;
    const begunBy = valuesOf("person", earlier).map((person) => term("person", person));
    // A profile is shared by many grants, so it names no grant.
    const callers = valuesOf("grant", behind);
    const hands = union(above?.hands, behind, begunBy).filter((each) => !each.startsWith(term("grant", "")));
    const answerable = union(above?.answerable, hands, [term("principal", principal)], stackTerms(stack));
    const profile = this.#profiles.keyOf({
      principal,
      stack,
      nodeClass: data.node_class,
      isolated: data.isolated,
      sandboxes,
      admitted: data.identity && { identity: data.identity, ttl: data.ttl, budget },
      origin: data.identity && credential ? { credential, entry: data.entry } : above?.origin,
      hands,
      answerable,
    });
    const key = this.#sql.run(
      `INSERT INTO grants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ${never}, ${never}, NULL, NULL, ?)`,
      ...[id, profile, run, generation, parent?.key, credential, budget, Date.parse(data.expires_at), position, renews],
    );
    for (const caller of callers)
      this.#sql.run("INSERT INTO minted_in_calls VALUES (?, ?)", this.find(caller)?.key, key);
    if (parent !== undefined) this.spend(parent, this.#spentBy(parent) + budget, position);
    return this.#remember({ key, id, profile, run, generation, budget }, parent);
  }

  spend({ key, budget }: Grant, total: number, position: number): void {
    this.#spent.set(key, total);
    if (total >= budget) this.#sql.run("UPDATE grants SET exhausted = min(exhausted, ?) WHERE key = ?", position, key);
  }

  /** Ends a grant if it is live, and with it each descendant that is. */
  end(key: number, position: number, cause: EndCause, through?: string): void {
    const text = `UPDATE grants SET ended = ?, cause = ?, through = ? WHERE key = ? AND ended = ${never} RETURNING id`;
    const id = this.#sql.value<string>(text, position, cause, through, key);
    if (id === undefined) return;
    const children = `SELECT key FROM grants INDEXED BY grants_by_parent WHERE parent = ? AND ended = ${never}`;
    for (const child of this.#sql.values<number>(children, key)) this.end(child, position, cause, through ?? id);
  }

  /** Revokes the live grants that a credential minted, or with none named, all. */
  revokeLive(position: number, through: string, credential?: string): void {
    const text = `SELECT key FROM grants WHERE ended = ${never} AND (:credential IS NULL OR credential = :credential)`;
    for (const key of this.#sql.values<number>(text, { credential })) this.end(key, position, "revoked", through);
  }

  /** The grants that the event at `position` ended without naming them. */
  takenAlong(position: number): GrantRow[] {
    return this.#sql.rows("SELECT * FROM grants WHERE ended = ? AND through IS NOT NULL ORDER BY minted", position);
  }

  /** The keys of a grant and of all that were narrowed from it. */
  tree(id: string): number[] {
    const text = `WITH RECURSIVE tree AS (
                    SELECT key FROM grants WHERE id = ?
                    UNION SELECT grants.key FROM tree JOIN grants ON grants.parent = tree.key
                  ) SELECT key FROM tree`;
    return this.#sql.values(text, id);
  }

  /** A run's grants, or one grant, and all that came of them: by narrowing, by renewal, or by a capability's rules. */
  family(by: "run" | "id", value: string): Relative[] {
    const text = `WITH RECURSIVE family AS (
                    SELECT key FROM grants WHERE ${by} = ?
                    UNION SELECT grants.key FROM family JOIN grants ON grants.parent = family.key
                    UNION SELECT grants.key FROM family JOIN grants ON grants.renews = family.key
                    UNION SELECT grant FROM family JOIN minted_in_calls ON caller = family.key
                  ) SELECT key, id, run, parent FROM family JOIN grants USING (key)`;
    return this.#sql.rows(text, value);
  }

  flush(): void {
    for (const [key, total] of this.#spent) this.#sql.run("UPDATE grants SET spent = ? WHERE key = ?", total, key);
    this.#spent.clear();
  }

  #spentBy({ key }: Grant): number {
    return this.#spent.get(key) ?? this.#sql.value<number>("SELECT spent FROM grants WHERE key = ?", key) ?? 0;
  }

  #remember(
    { key, id, profile, run, generation, budget }: Omit<Grant, "chain" | "lineage" | "terms">,
    parent?: Grant,
  ): Grant {
    const chain = parent === undefined ? [] : [...parent.chain, parent.id];
    const lineage = [term("run", run), term("grant", id), ...(parent?.lineage ?? [])];
    const { principal, stack, hands } = this.#profiles.get(profile);
    const terms = [term("principal", principal), ...stackTerms(stack), ...lineage, ...hands];
    const grant = { key, id, profile, run, generation, budget, chain, lineage, terms };
    this.#byId.set(id, grant);
    return grant;
  }
}
