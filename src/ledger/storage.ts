import { mkdirSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { systemTenant } from "../events/names.js";
import type { MasterKey } from "../keys/master-key.js";
import { loadMasterKey, type MasterKeySettings, masterKeySource, newMasterKey } from "../keys/master-key-source.js";
import { type DataFolder, dataFolder } from "../system/data-folder.js";
import { behind, Heads } from "./heads.js";
import { keyringEntries } from "./keyring.js";
import { openStore } from "./stores/open.js";
import type { Store } from "./stores/store.js";
import { assertFinished } from "./unfinished.js";

/** A node's data folder, store and master key, held by one process at a time. */
export interface Storage {
  readonly folder: DataFolder;
  /** It may hold a password: give it to `openStore`, and log `store.description` instead. */
  readonly storeUrl: string;
  readonly store: Store;
  /** False for the store inside the data folder, which the folder's lock keeps to this node. */
  readonly shared: boolean;
  readonly master: MasterKey;
  readonly heads: Heads;
  close(): Promise<void>;
}

export interface StorageSettings extends MasterKeySettings {
  readonly store?: string | undefined;
}

/** Where the settings point, with their defaults filled in. */
export function locate(settings: StorageSettings): { folder: DataFolder; storeUrl: string; keyFile: string } {
  const folder = dataFolder(settings.data);
  const storeUrl = settings.store ?? `sqlite:${folder.store}`;
  return { folder, storeUrl, keyFile: settings.secretMasterKey ?? folder.masterKey };
}

export function stateFileOf(folder: DataFolder, tenant: string): string {
  return join(folder.projections, `${tenant}.state.db`);
}

/** Makes the folder if need be. SQLite's lock is the operating system's, so it goes with the process however that ends. */
export function lockFolder(folder: DataFolder, advice: string): { close(): void } {
  mkdirSync(folder.projections, { recursive: true, mode: 0o700 });
  const lock = new Database(folder.lock, { timeout: 0 });
  try {
    return lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch {
    lock.close();
    throw new Error(`another txco is using ${folder.root}; ${advice}`);
  }
}

async function isUnused(store: Store, heads: Heads): Promise<boolean> {
  if ((await store.head(systemTenant)) > 0) return false;
  const seen = heads.read(systemTenant);
  if (seen !== undefined) throw new Error(`the ledger ${systemTenant} is stopped, ${behind(0, seen.size).message}`);
  return (await keyringEntries(store, systemTenant)).length === 0;
}

/** On a first start, this makes the folder, the store and the master key. */
export async function openStorage(settings: StorageSettings): Promise<Storage> {
  const { folder, storeUrl } = locate(settings);
  const lock = lockFolder(folder, "stop it, or give this one its own --data");
  let store: Store | undefined;
  const close = async (): Promise<void> => {
    await store?.close();
    lock.close();
  };
  try {
    store = await openStore(storeUrl, { serving: true });
    await assertFinished(store);
    const heads = new Heads(folder.heads);
    const unused = await isUnused(store, heads);
    const master = await (unused ? newMasterKey(masterKeySource(settings)) : loadMasterKey(settings));
    const shared = settings.store !== undefined;
    return { folder, storeUrl, store, shared, master, heads, close };
  } catch (error) {
    await close();
    throw error;
  }
}
