import { LRUCache } from "lru-cache";
import { recordErasures } from "../commands/secrets.js";
import type { Fingerprint, SealedRef } from "../events/fields.js";
import { erasuresPerEventMax } from "../events/ledger.js";
import { fingerprintOf, matchesFingerprint, type Sealed, seal, unseal } from "../keys/sealing.js";
import type { SecretBytes } from "../keys/secret-bytes.js";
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

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    ledger.on("commit", (events) => {
      for (const event of events) {
        if (event.type === "SealedValuesErased") for (const id of event.data.values) this.#cache.delete(id);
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

  /** Under every key set, to look up a value that may have been recorded before a rotation. */
  fingerprints(value: SecretBytes): Fingerprint[] {
    return this.#ledger.keyring.sets.map((keys) => fingerprintOf(keys, value));
  }

  matches(value: SecretBytes, fingerprint: Fingerprint): boolean {
    return matchesFingerprint(this.#ledger.keyring.get(fingerprint.keys), value, fingerprint);
  }

  cached(ref: SealedRef): SecretBytes | undefined {
    return this.#cache.get(ref.id);
  }

  async find(ref: SealedRef): Promise<SecretBytes | undefined> {
    const value = this.cached(ref) ?? (await readSealed(this.#ledger, ref));
    if (value !== undefined) this.#cache.set(ref.id, value);
    return value;
  }

  async read(ref: SealedRef): Promise<SecretBytes> {
    const value = await this.find(ref);
    if (value === undefined) throw unreadable(ref);
    return value;
  }

  /** Carries out the erasures that events have ordered, and records them. */
  async eraseOrdered(): Promise<void> {
    const ledger = this.#ledger;
    for (;;) {
      const ids = ledger.state.erasures.scan({ limit: erasuresPerEventMax }).map(([id]) => id);
      if (ids.length === 0) return;
      await ledger.store.erase(ledger.tenant, "sealed", ...ids);
      await ledger.submit(ledger.ownCaller(), recordErasures(ids));
    }
  }
}

export function unreadable({ id }: SealedRef): Refused {
  return new Refused("store", `the sealed value ${id} is missing from the store or was altered; set it again`);
}
