import { LRUCache } from "lru-cache";
import type { Identity } from "../../events/identity/people.js";
import { leasedBy, type NodeClass, type ResourceKind, releasedBy, type Sandbox } from "../../events/names.js";
import { term } from "./postings.js";
import type { Sql } from "./sql.js";

const cachedCharsMax = 1024 * 1024;

/** What the run grants of one job have in common. Questions about a principal read these, and not each grant. */
export interface Profile {
  readonly principal: string;
  readonly stack: string;
  readonly nodeClass: NodeClass;
  readonly isolated?: true | undefined;
  readonly sandboxes: readonly Sandbox[];
  /** Who minted it and on what terms, if that was a person or a workload. */
  readonly admitted?: { readonly identity: Identity; readonly ttl: number; readonly budget: number } | undefined;
  /** The sign-in or personal credential that minted it, or else its nearest ancestor, and the entry that let it. */
  readonly origin?: { readonly credential: string; readonly entry: string | undefined } | undefined;
  /** As terms: the credentials, people, rules and calling principals that had a hand in minting it or an ancestor. */
  readonly hands: readonly string[];
  /** Those, and the principals and stacks of the grant and of its ancestors. */
  readonly answerable: readonly string[];
}

export interface Resource {
  readonly kind: ResourceKind;
  readonly name: string;
  readonly verb?: "use" | undefined;
}

export function resourcesIn(sandboxes: readonly Sandbox[]): Resource[] {
  const secrets = new Set(sandboxes.flatMap(releasedBy));
  const used = new Set(sandboxes.flatMap(({ uses = [] }) => uses));
  const capabilities = new Set(sandboxes.flatMap((sandbox) => sandbox.capabilities));
  return [
    ...[...secrets].map((name) => ({ kind: "secret" as const, name })),
    ...[...used].map((name) => ({ kind: "secret" as const, name, verb: "use" as const })),
    ...[...new Set(sandboxes.flatMap(leasedBy))].map((name) => ({ kind: "lease" as const, name })),
    ...[...capabilities].map((name) => ({ kind: "capability" as const, name })),
  ];
}

export function resourceTerms(sandboxes: readonly Sandbox[]): string[] {
  return [...new Set(resourcesIn(sandboxes).map(({ kind, name }) => term(kind, name)))];
}

export class Profiles {
  readonly #sql: Sql;
  readonly #cache = new LRUCache<number, Profile>({ maxSize: cachedCharsMax });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  keyOf(profile: Profile): number {
    const json = JSON.stringify(profile);
    const known = this.#sql.value<number>("SELECT key FROM profiles WHERE json = ?", json);
    if (known !== undefined) return known;
    const key = this.#sql.run("INSERT INTO profiles VALUES (NULL, ?, ?)", profile.principal, json);
    for (const each of [...profile.answerable, ...resourceTerms(profile.sandboxes)]) {
      this.#sql.run("INSERT INTO profile_terms VALUES (?, ?)", each, key);
    }
    return key;
  }

  get(key: number): Profile {
    const cached = this.#cache.get(key);
    if (cached !== undefined) return cached;
    const json = this.#sql.value<string>("SELECT json FROM profiles WHERE key = ?", key) as string;
    const profile: Profile = JSON.parse(json);
    this.#cache.set(key, profile, { size: json.length });
    return profile;
  }

  ofPrincipal(principal: string): number[] {
    return this.#sql.values("SELECT key FROM profiles WHERE principal = ?", principal);
  }

  /** Those that name a secret, source or capability, or for which someone is answerable. */
  withTerm(term: string): number[] {
    return this.#sql.values("SELECT profile FROM profile_terms WHERE term = ?", term);
  }
}
