import { hash, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { authorize } from "../../commands/authority.js";
import type { Actor } from "../../events/fields.js";
import type { Tenants } from "../../runtime/tenants.js";

const linkMs = 5 * 60_000;
export const sessionMs = 12 * 3_600_000;
/** Of links, and of sessions, for each credential: one that signs in without end pushes out only its own. */
const ticketsPerCredentialMax = 100;
const credentialsMax = 1000;

/** Who reads which tenant, on the strength of which credential. */
export interface ConsoleSession {
  readonly tenant: string;
  readonly actor: Pick<Actor, "kind" | "id" | "person">;
  /** The credential was made for this session, and nobody holds its token. */
  readonly ownsCredential?: boolean;
}

export function randomSecret(): string {
  return randomBytes(32).toString("hex");
}

/** Sessions that a secret stands for, until a time. Only the secrets' hashes are kept, and only in memory. */
class Tickets {
  readonly #tenants: Tenants;
  readonly #clock: () => number;
  readonly #lifeMs: number;
  readonly #byHash = new Map<string, ConsoleSession & { readonly until: number }>();
  readonly #byCredential = new LRUCache<string, string[]>({
    max: credentialsMax,
    dispose: (hashes) => this.#forget(hashes),
  });

  constructor(tenants: Tenants, clock: () => number, lifeMs: number) {
    this.#tenants = tenants;
    this.#clock = clock;
    this.#lifeMs = lifeMs;
  }

  /** Answers when it ends. */
  add(secret: string, { actor: { kind, id = "", person }, ...session }: ConsoleSession): number {
    const until = this.#clock() + this.#lifeMs;
    const hashes = this.#byCredential.get(id) ?? [];
    this.#byCredential.set(id, hashes);
    if (hashes.push(hash("sha256", secret)) > ticketsPerCredentialMax) this.#forget(hashes.splice(0, 1));
    this.#byHash.set(hash("sha256", secret), { ...session, actor: { kind, id, person }, until });
    return until;
  }

  /** The session, if it is to this tenant and both it and its credential are still live. */
  async find(secret: string, tenant: string): Promise<ConsoleSession | undefined> {
    const session = this.#byHash.get(hash("sha256", secret));
    if (session?.tenant !== tenant || session.until <= this.#clock()) return undefined;
    const { ledger } = await this.#tenants.homeOf(session.actor, tenant);
    return ledger.read((state, now) =>
      authorize(state, session.actor, { verb: "continue" }, now) ? undefined : session,
    );
  }

  /** As `find`, but the secret is spent. Of two that race, one gets the session. */
  async take(secret: string, tenant: string): Promise<ConsoleSession | undefined> {
    const session = await this.find(secret, tenant);
    return this.#byHash.delete(hash("sha256", secret)) ? session : undefined;
  }

  #forget(hashes: readonly string[]): void {
    for (const each of hashes) this.#byHash.delete(each);
  }
}

/** This node's console sessions, and the links that start one. */
export class ConsoleSessions {
  readonly links: Tickets;
  readonly sessions: Tickets;

  constructor(tenants: Tenants, clock: () => number) {
    this.links = new Tickets(tenants, clock, linkMs);
    this.sessions = new Tickets(tenants, clock, sessionMs);
  }
}
