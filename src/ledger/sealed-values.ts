import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { recordErasures } from "../commands/secrets.js";
import type { Fingerprint, SealedRef } from "../events/fields.js";
import { erasuresPerEventMax } from "../events/ledger.js";
import { fingerprintOf, matchesFingerprint, type Sealed, seal, unseal } from "../keys/sealing.js";
import type { SecretBytes } from "../keys/secret-bytes.js";
import { erasedBy, erasureOf } from "../projections/retention.js";
import { Refused } from "./errors.js";
import type { Source } from "./history.js";
import type { Ledger } from "./ledger.js";

const cachedBytesMax = 8 * 1024 * 1024;
const cachedBytesPerValue = 256;

/** Undefined if the value was erased, or does not decrypt. */
export async function readSealed({ store, tenant, keyring }: Source, ref: SealedRef): Promise<SecretBytes | undefined> {
  const [bytes, keys] = await Promise.all([store.get(tenant, "sealed", ref.id), keyring.find(ref.keys)]);
  return bytes && keys && unseal(keys, ref.id, bytes);
}

/** The values of one ledger that events refer to and do not hold. */
export class SealedValues {
  readonly #ledger: Ledger;
  // A value is written once, so a cached one is never wrong. Whether it may be used is always decided from state.
  readonly #cache = new LRUCache<string, SecretBytes>({
    maxSize: cachedBytesMax,
    sizeCalculation: (value) => value.reveal().length + cachedBytesPerValue,
  });
  readonly #oneAtATime = pLimit(1);

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    ledger.on("rest", () => this.#cache.clear());
    ledger.on("folded", (events) => {
      for (const event of events) {
        const gone = event.type === "SealedValuesErased" ? event.data.values : erasedBy(event);
        for (const id of gone) this.#cache.delete(id);
      }
    });
  }

  /** Pass the result to `submit`, which stores it with the event that refers to it. */
  seal(value: SecretBytes): Sealed {
    return seal(this.#ledger.keys, value);
  }

  fingerprint(value: SecretBytes): Fingerprint {
    return fingerprintOf(this.#ledger.keys, value);
  }

  /** Under the current keys and then every other set, to look up a value that may have been recorded before a rotation. */
  fingerprints(value: SecretBytes): [Fingerprint, ...Fingerprint[]] {
    const current = this.fingerprint(value);
    const others = this.#ledger.keyring.sets.filter(({ id }) => id !== current.keys);
    return [current, ...others.map((keys) => fingerprintOf(keys, value))];
  }

  matches(value: SecretBytes, fingerprint: Fingerprint): boolean {
    return matchesFingerprint(this.#ledger.keyring.get(fingerprint.keys), value, fingerprint);
  }

  cached(ref: SealedRef): SecretBytes | undefined {
    return this.#cache.get(ref.id);
  }

  async find(ref: SealedRef): Promise<SecretBytes | undefined> {
    const cached = this.cached(ref);
    if (cached !== undefined) return cached;
    const value = await readSealed(this.#ledger, ref);
    // This is asked after the read, so that an erasure ordered meanwhile leaves nothing in the cache.
    if (value === undefined || erasureOf(this.#ledger.state, ref)) return undefined;
    this.#cache.set(ref.id, value);
    return value;
  }

  async read(ref: SealedRef): Promise<SecretBytes> {
    const value = await this.find(ref);
    if (value === undefined) throw unreadable(ref);
    return value;
  }

  /** Carries out the erasures that events have ordered, and records them. */
  eraseOrdered(): Promise<void> {
    const ledger = this.#ledger;
    return this.#oneAtATime(async () => {
      for (;;) {
        const ids = ledger.state.erasures.scan({ limit: erasuresPerEventMax }).map(([id]) => id);
        if (ids.length === 0) return;
        await ledger.store.erase(ledger.tenant, "sealed", ...ids);
        await ledger.submit(ledger.ownCaller(), recordErasures(ids));
      }
    });
  }

  /** For an op that has ordered an erasure. False if the store failed, and the reactor is left to try again. */
  tryErasing(): Promise<boolean> {
    return this.eraseOrdered().then(
      () => true,
      () => false,
    );
  }
}

export function unreadable({ id }: SealedRef): Refused {
  return new Refused("store", `the sealed value ${id} is missing from the store or was altered; set it again`);
}
