import { generateKeySet, type KeySet, unwrapKeySet, wrapKeySet } from "../keys/key-set.js";
import { KeyError, type MasterKey } from "../keys/master-key.js";
import { newId } from "../system/ids.js";
import type { Store } from "./stores/store.js";

export const firstKeySet = "k1";

/** Every key set of one ledger. Each is a write-once entry in the store, named for its set and its master key. */
export class Keyring {
  readonly #store: Store;
  readonly #master: MasterKey;
  readonly #tenant: string;
  readonly #sets = new Map<string, KeySet>();

  private constructor(store: Store, master: MasterKey, tenant: string) {
    this.#store = store;
    this.#master = master;
    this.#tenant = tenant;
  }

  /** With `create`, a tenant that has nothing in the store gets keys. Keys are never made in place of lost ones. */
  static async open(store: Store, master: MasterKey, tenant: string, create = false): Promise<Keyring> {
    const keyring = new Keyring(store, master, tenant);
    // The head is read first: a node that is creating this ledger stores its keys before its first event.
    const empty = (await store.head(tenant)) === 0;
    const stored = await keyring.reload();
    if (create && empty && stored === 0) await keyring.add(generateKeySet(newId("ldg"), firstKeySet));
    if (keyring.#sets.has(firstKeySet)) return keyring;
    throw new KeyError(
      stored === 0
        ? `${store.description} holds no keys for the ledger ${tenant}; put the right store back, or restore a backup`
        : `this master key does not open the ledger ${tenant}; name the right one with --secret-master-key`,
    );
  }

  get ledger(): string {
    return this.get(firstKeySet).ledger;
  }

  get sets(): KeySet[] {
    return [...this.#sets.values()];
  }

  /** A set that the ledger's own events name, and that was loaded to verify them. */
  get(id: string): KeySet {
    const keys = this.#sets.get(id);
    if (keys === undefined) throw new KeyError(`the ledger ${this.#tenant} has lost its key set ${id}`);
    return keys;
  }

  /** Looks in the store too, since another node may have added the set. */
  async find(id: string): Promise<KeySet | undefined> {
    return this.#sets.get(id) ?? (await this.#load(id));
  }

  /** Stores a set. If another node got there first, its set is the one that counts. */
  async add(keys: KeySet): Promise<void> {
    const bytes = wrapKeySet(this.#master, this.#tenant, keys);
    await this.#store.put(this.#tenant, "keyrings", { id: `${keys.id}.${this.#master.id}`, bytes });
    await this.#load(keys.id);
  }

  /** Answers how many entries the store holds, under any master key. */
  async reload(): Promise<number> {
    const entries: string[] = [];
    for await (const entry of this.#store.list(this.#tenant, "keyrings")) entries.push(entry);
    for (const entry of entries) await this.find(entry.split(".")[0] ?? "");
    return entries.length;
  }

  async #load(id: string): Promise<KeySet | undefined> {
    const wrapped = await this.#store.get(this.#tenant, "keyrings", `${id}.${this.#master.id}`);
    const keys = wrapped && unwrapKeySet(this.#master, this.#tenant, wrapped);
    if (keys?.id !== id) return undefined;
    this.#sets.set(id, keys);
    return keys;
  }
}
