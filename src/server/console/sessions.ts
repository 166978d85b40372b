import { hash, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Actor } from "../../events/fields.js";
import { credentialIsLive } from "../../projections/identity/credentials.js";
import type { Chassis } from "../../runtime/chassis.js";

const linkMs = 5 * 60_000;
export const sessionMs = 12 * 3_600_000;
/** Of links, and of sessions, for each credential: one that signs in without end pushes out only its own. */
const ticketsPerCredentialMax = 100;
const credentialsMax = 1000;

/** Who reads which tenant, on the strength of which credential. */
export interface Visit {
  readonly tenant: string;
  readonly actor: Pick<Actor, "kind" | "id">;
}

export function randomSecret(): string {
  return randomBytes(32).toString("hex");
}

/** Visits that a secret stands for, until a time. Only the secrets' hashes are kept, and only in memory. */
class Tickets {
  readonly #chassis: Chassis;
  readonly #lifeMs: number;
  readonly #byHash = new Map<string, Visit & { readonly until: number }>();
  readonly #byCredential = new LRUCache<string, string[]>({
    max: credentialsMax,
    dispose: (hashes) => this.#forget(hashes),
  });

  constructor(chassis: Chassis, lifeMs: number) {
    this.#chassis = chassis;
    this.#lifeMs = lifeMs;
  }

  /** Answers when it ends. */
  add(secret: string, { tenant, actor: { kind, id = "" } }: Visit): number {
    const until = this.#chassis.clock() + this.#lifeMs;
    const hashes = this.#byCredential.get(id) ?? [];
    this.#byCredential.set(id, hashes);
    if (hashes.push(hash("sha256", secret)) > ticketsPerCredentialMax) this.#forget(hashes.splice(0, 1));
    this.#byHash.set(hash("sha256", secret), { tenant, actor: { kind, id }, until });
    return until;
  }

  /** The visit, if it is to this tenant and both it and its credential are still live. */
  async find(secret: string, tenant: string): Promise<Visit | undefined> {
    const visit = this.#byHash.get(hash("sha256", secret));
    if (visit?.tenant !== tenant || visit.until <= this.#chassis.clock()) return undefined;
    const { tenants } = this.#chassis;
    const { ledger } = await (visit.actor.kind === "admin" ? tenants.system() : tenants.get(tenant));
    return ledger.read((state, now) => {
      const credential = state.credentials.get(visit.actor.id ?? "");
      return credential !== undefined && credentialIsLive(credential, now) ? visit : undefined;
    });
  }

  /** As `find`, but the secret is spent. Of two that race, one gets the visit. */
  async take(secret: string, tenant: string): Promise<Visit | undefined> {
    const visit = await this.find(secret, tenant);
    return this.#byHash.delete(hash("sha256", secret)) ? visit : undefined;
  }

  #forget(hashes: readonly string[]): void {
    for (const each of hashes) this.#byHash.delete(each);
  }
}

export interface Visits {
  readonly links: Tickets;
  readonly sessions: Tickets;
}

const visits = new WeakMap<Chassis, Visits>();

export function visitsOf(chassis: Chassis): Visits {
  const found = visits.get(chassis) ?? {
    links: new Tickets(chassis, linkMs),
    sessions: new Tickets(chassis, sessionMs),
  };
  visits.set(chassis, found);
  return found;
}
