import { existsSync } from "node:fs";
import { systemTenant } from "../../events/names.js";
import type { MasterKey } from "../../keys/master-key.js";
import { loadMasterKey } from "../../keys/master-key-source.js";
import { Heads, restoreAdvice } from "../../ledger/heads.js";
import { Keyring } from "../../ledger/keyring.js";
import { assertAsRemembered } from "../../ledger/maintenance/ledgers.js";
import { endOf, movedAway } from "../../ledger/moved-marker.js";
import { locate } from "../../ledger/storage.js";
import { openStore } from "../../ledger/stores/open.js";
import { EmptyStoreError, type Store } from "../../ledger/stores/store.js";
import { sqliteFileOf } from "../../ledger/stores/url.js";
import { assertFinished } from "../../ledger/unfinished.js";
import type { Settings } from "../../runtime/settings.js";
import { Check, type Finding } from "./finding.js";

const [storeCheck, keyCheck, headsCheck] = [new Check("store"), new Check("master_key"), new Check("heads")];
const faultsShownMax = 10;

/** Undefined for a store that no node has set up. */
async function openIfUsed(url: string): Promise<Store | undefined> {
  const file = sqliteFileOf(url);
  if (file !== undefined && !existsSync(file)) return undefined;
  return openStore(url, { readOnly: true }).catch((error: unknown) =>
    error instanceof EmptyStoreError ? undefined : Promise.reject(error),
  );
}

async function checkHeads(store: Store, master: MasterKey, heads: Heads | undefined): Promise<readonly Finding[]> {
  const tenants = heads?.tenants() ?? [];
  if (heads === undefined || tenants.length === 0) {
    const cure = "a new node has none yet; if they were lost, run: txco ledger verify --since KEPT_CHECKPOINT";
    return [headsCheck.warn("this node remembers no heads, so it would not notice a store that was put back", cure)];
  }
  const faults: Finding[] = [];
  for (const tenant of tenants) {
    if (faults.length === faultsShownMax) break;
    try {
      await assertAsRemembered({ store, tenant, keyring: await Keyring.open(store, master, tenant) }, heads);
    } catch (error) {
      faults.push(headsCheck.failWith(error, restoreAdvice));
    }
  }
  return headsCheck.okUnless(faults, `the store holds all that this node saw of ${tenants.length} ledgers`);
}

async function* checkUsedStore(store: Store, settings: Settings, heads: Heads | undefined): AsyncGenerator<Finding> {
  await assertFinished(store);
  const { size, marker } = await endOf(store, systemTenant);
  if (marker !== undefined) throw new Error(movedAway(size, marker).problem);
  const obstacles = ((await store.obstacles?.()) ?? []).map(({ stopsCommits, problem, cure }) =>
    storeCheck[stopsCommits ? "fail" : "warn"](`${store.description} ${problem}`, cure),
  );
  yield* storeCheck.okUnless(obstacles, store.description);

  let master: MasterKey;
  try {
    master = await loadMasterKey(settings);
    await Keyring.open(store, master, systemTenant);
  } catch (error) {
    yield keyCheck.failWith(error, "let the node's user read the key");
    yield headsCheck.skip("it needs the master key");
    return;
  }
  yield keyCheck.ok(`the key with the id ${master.id} opens the store`);
  yield* await checkHeads(store, master, heads);
}

async function* checkEmptyStore(settings: Settings, heads: Heads | undefined): AsyncGenerator<Finding> {
  if (heads?.tenants().length) {
    const last = heads.lastStore();
    const cure =
      last === undefined ? restoreAdvice : `give the --store or TXCO_STORE that it last served from: ${last}`;
    yield storeCheck.fail("it holds no ledger, but this node has served some", cure);
    return;
  }
  yield storeCheck.warn("it holds no ledger yet", "a first start makes one; to join other nodes, give their --store");
  if (settings.masterKeyCommand === undefined && !existsSync(locate(settings).keyFile)) {
    yield keyCheck.skip("a first start makes it");
    return;
  }
  yield await loadMasterKey(settings).then(
    ({ id }) => keyCheck.ok(`the key has the id ${id}`),
    (error: unknown) => keyCheck.failWith(error, "let the node's user read the key"),
  );
}

/** It reads the store as a backup does, so a node may be serving meanwhile. */
export async function* checkStorage(settings: Settings): AsyncGenerator<Finding> {
  const { folder, storeUrl } = locate(settings);
  let store: Store | undefined;
  try {
    // The constructor would make the folder.
    const heads = existsSync(folder.heads) ? new Heads(folder.heads) : undefined;
    store = await openIfUsed(storeUrl);
    if (store !== undefined && (await store.head(systemTenant)) > 0) yield* checkUsedStore(store, settings, heads);
    else yield* checkEmptyStore(settings, heads);
  } catch (error) {
    yield storeCheck.failWith(error, "check --store or TXCO_STORE, and that this user may read the store");
  } finally {
    await store?.close();
  }
}
