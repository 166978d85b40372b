import assert from "node:assert";
import { LRUCache } from "lru-cache";
import type { Store } from "../../ledger/stores/store.js";
import { type IssuerKeys, issuerKeys, publishedAt } from "../../projections/issuer.js";
import type { Tenants } from "../../runtime/tenants.js";
import { SharedCheck } from "../../system/shared-check.js";

/** However many ask, a ledger's head is confirmed no more often than this. */
export const syncIntervalMsMin = 100;
const tenantsMax = 10_000;

interface Seen {
  readonly keys: IssuerKeys;
  readonly size: number;
  readonly store: Store;
  readonly clock: () => number;
}

interface Watched {
  seen?: Seen;
  readonly check: SharedCheck;
}

/** Anyone may ask for a tenant's keys, so the answer is kept, and a tenant that rests is woken only if it has grown. */
export class PublishedKeys {
  readonly #tenants: Tenants;
  readonly #watched = new LRUCache<string, Watched>({ max: tenantsMax });

  constructor(tenants: Tenants) {
    this.#tenants = tenants;
  }

  /** Never stale: a verifier asks as soon as it meets a new key, which another node may have made a moment ago. */
  async of(name: string): Promise<IssuerKeys> {
    const watched: Watched = this.#watched.get(name) ?? {
      check: new SharedCheck(syncIntervalMsMin, () => this.#refresh(name, watched)),
    };
    this.#watched.set(name, watched);
    await watched.check.run();
    assert(watched.seen, "a listed tenant has a ledger");
    return publishedAt(watched.seen.keys, watched.seen.clock());
  }

  async #refresh(name: string, watched: Watched): Promise<void> {
    const { seen } = watched;
    if (seen !== undefined && (await seen.store.head(name)) === seen.size) return;
    const tenant = await this.#tenants.wake(name);
    if (tenant === undefined) return;
    const { ledger, clock } = tenant;
    await ledger.sync();
    watched.seen = { keys: issuerKeys(ledger.state, clock()), size: ledger.size, store: ledger.store, clock };
  }
}
