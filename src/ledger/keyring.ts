import { systemTenant } from "../events/names.js";
import { generateKeySet, type KeySet, keySetNumber, unwrapKeySet, wrapKeySet } from "../keys/key-set.js";
import { KeyError, type MasterKey } from "../keys/master-key.js";
import { newId } from "../system/ids.js";
import type { Blob, Store } from "./stores/store.js";

export const firstKeySet = "k1";
/** Holds the id of the master key that got to an empty store first. */
const founder = "founder";

/** A key set in the store, wrapped by one master key. */
export interface KeyringEntry {
  readonly id: string;
  readonly keys: string;
  readonly master: string;
}

export async function keyringEntries(store: Store, tenant: string): Promise<KeyringEntry[]> {
  const entries: KeyringEntry[] = [];
  for await (const id of store.list(tenant, "keyrings")) {
    const [, keys, master] = /^(k\d{1,9})\.([0-9a-f]+)$/.exec(id) ?? [];
    if (keys && master) entries.push({ id, keys, master });
  }
  return entries;
}

/** The first set goes last, so that an erasure that was cut short can be found and repeated. */
export async function eraseKeyringsExcept(store: Store, tenant: string, kept: MasterKey): Promise<void> {
  const others = (await keyringEntries(store, tenant)).filter(({ master }) => master !== kept.id);
  for (const { id } of others.sort((a, b) => keySetNumber(b.keys) - keySetNumber(a.keys))) {
    await store.erase(tenant, "keyrings", id);
  }
}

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
    const founding = create && empty && stored.length === 0;
    if (founding && (await keyring.#mayFound())) await keyring.#add(generateKeySet(newId("ldg"), firstKeySet));
    if (keyring.#sets.has(firstKeySet)) return keyring;
    throw new KeyError(
      stored.length === 0 && !founding
        ? `${store.description} holds no keys for the ledger ${tenant}; put the right store back, or restore a backup`
        : `this master key does not open the ledger ${tenant} in ${store.description}; ` +
            "name the right one with --secret-master-key or --master-key-command",
    );
  }

  get ledger(): string {
    return this.get(firstKeySet).ledger;
  }

  get sets(): KeySet[] {
    return [...this.#sets.values()];
  }

  /** Every set as a store keeps it. */
  wrapped(): Blob[] {
    return this.sets.map((keys) => this.#entryOf(keys));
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

  /** Stores a new set, which protects nothing until an event names it. */
  async generate(): Promise<KeySet> {
    const taken = [...(await this.reload()).map(({ keys }) => keys), ...this.#sets.keys()];
    const id = `k${Math.max(...taken.map(keySetNumber)) + 1}`;
    await this.#add(generateKeySet(this.ledger, id));
    return this.get(id);
  }

  /** Stores every set under another master key as well, and proves that it opens them. */
  async wrapWith(master: MasterKey): Promise<void> {
    const rewrapped = new Keyring(this.#store, master, this.#tenant);
    for (const keys of this.sets) {
      await rewrapped.#add(keys);
      if (!rewrapped.#sets.has(keys.id)) {
        throw new KeyError(
          "that master key was used here before and rotated out; name a new key, or a file that does not exist yet",
        );
      }
    }
  }

  /** Whether the master key that opened this keyring no longer does. */
  async masterIsRetired(): Promise<boolean> {
    return (await this.#load(firstKeySet)) === undefined;
  }

  /** Answers what the store holds, under any master key. */
  async reload(): Promise<KeyringEntry[]> {
    const entries = await keyringEntries(this.#store, this.#tenant);
    for (const { keys } of entries) await this.find(keys);
    return entries;
  }

  /** Of nodes that start together on an empty store, each with a master key of its own, only one may go on. */
  async #mayFound(): Promise<boolean> {
    if (this.#tenant !== systemTenant) return true;
    await this.#store.put(systemTenant, "keyrings", { id: founder, bytes: Buffer.from(this.#master.id) });
    return (await this.#store.get(systemTenant, "keyrings", founder))?.toString() === this.#master.id;
  }

  /** If another node stored a set of this id first, its set is the one that counts. */
  async #add(keys: KeySet): Promise<void> {
    await this.#store.put(this.#tenant, "keyrings", this.#entryOf(keys));
    await this.#load(keys.id);
  }

  #entryOf(keys: KeySet): Blob {
    return { id: `${keys.id}.${this.#master.id}`, bytes: wrapKeySet(this.#master, this.#tenant, keys) };
  }

  async #load(id: string): Promise<KeySet | undefined> {
    const wrapped = await this.#store.get(this.#tenant, "keyrings", `${id}.${this.#master.id}`);
    const keys = wrapped && unwrapKeySet(this.#master, this.#tenant, wrapped);
    if (keys?.id !== id) return undefined;
    this.#sets.set(id, keys);
    return keys;
  }
}
