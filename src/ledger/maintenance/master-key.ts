import { existsSync } from "node:fs";
import { recordMasterKey } from "../../commands/keys.js";
import { systemTenant } from "../../events/names.js";
import type { MasterKey } from "../../keys/master-key.js";
import { loadMasterKey, type MasterKeySource, newMasterKey } from "../../keys/master-key-source.js";
import { Heads } from "../heads.js";
import { eraseKeyringsExcept, firstKeySet, Keyring, keyringEntries } from "../keyring.js";
import { locate, lockFolder, type StorageSettings, stateFileOf } from "../storage.js";
import type { Store } from "../stores/store.js";
import { assertAsRemembered, assertNotMoved, ledgerNames, snapshotOf, withLedger, withUsedStore } from "./ledgers.js";

export interface MasterKeyRotation {
  readonly master_key_id: string;
  readonly previous_id: string;
  readonly ledgers: readonly string[];
}

/** A ledger that an earlier attempt finished has no keys under `old`, and must open with `next`. */
async function rewrap(store: Store, tenant: string, old: MasterKey, next: MasterKey): Promise<void> {
  const entries = await keyringEntries(store, tenant);
  const underOld = entries.some(({ keys, master }) => keys === firstKeySet && master === old.id);
  await (await Keyring.open(store, underOld ? old : next, tenant)).wrapWith(next);
}

async function rewrapAll(store: Store, old: MasterKey, next: MasterKey): Promise<string[]> {
  await rewrap(store, systemTenant, old, next);
  // Under `next`, `_system` lacks only a set that was added this very moment, which stops the rotation harmlessly.
  const tenants = await ledgerNames(await snapshotOf(store, next, systemTenant));
  for (const tenant of tenants.slice(1)) await rewrap(store, tenant, old, next);
  return tenants;
}

/**
 * Wraps every keyring with `newKey`, whose file is made if it is missing, then erases the old wrappings.
 * At every step one of the two keys opens everything, and running it again finishes it.
 */
export async function rotateMasterKey(settings: StorageSettings, newKey: MasterKeySource): Promise<MasterKeyRotation> {
  const { folder, storeUrl } = locate(settings);
  const lock = lockFolder(folder, "stop this node first, since it has to start again with the new key");
  try {
    return await withUsedStore(storeUrl, {}, async (store) => {
      const old = await loadMasterKey(settings);
      if (typeof newKey === "string" && !existsSync(newKey)) await Keyring.open(store, old, systemTenant);
      const next = await newMasterKey(newKey);
      if (next.id === old.id) {
        throw new Error(
          typeof newKey === "string"
            ? `${newKey} holds the key in use; name a file that does not exist yet`
            : `${newKey.flag} prints the key in use; to keep that key, start the nodes with it as --master-key-command`,
        );
      }

      await rewrapAll(store, old, next);
      const where = { store, master: next, tenant: systemTenant, stateFile: stateFileOf(folder, systemTenant) };
      await withLedger(where, async (ledger) => {
        await assertNotMoved(ledger);
        await assertAsRemembered(ledger, new Heads(folder.heads));
        await ledger.submit(ledger.ownCaller(), recordMasterKey({ master_key: next.id, previous: old.id }));
      });
      // Since that event, no node makes keys under the old master key. This takes in those made before it.
      const ledgers = await rewrapAll(store, old, next);
      for (const tenant of ledgers) await eraseKeyringsExcept(store, tenant, next);
      return { master_key_id: next.id, previous_id: old.id, ledgers };
    });
  } finally {
    lock.close();
  }
}
