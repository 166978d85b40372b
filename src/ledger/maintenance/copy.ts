import { systemTenant } from "../../events/names.js";
import { type MasterKey, readMasterKey } from "../../keys/master-key.js";
import { Heads } from "../heads.js";
import { eraseKeyringsExcept } from "../keyring.js";
import { MerkleTree } from "../merkle.js";
import { endOf, type Fence, fenceOff } from "../moved-marker.js";
import { locate, type StorageSettings } from "../storage.js";
import type { Store } from "../stores/store.js";
import { assertFinished, type Mark, markFinished, markUnfinished, unfinishedIn } from "../unfinished.js";
import {
  assertAsRemembered,
  type LedgerHead,
  ledgerHead,
  type Pinned,
  type Progress,
  pinAll,
  withStore,
  withUsedStore,
} from "./ledgers.js";
import { replicate } from "./transfer-chunks.js";

export interface Copied {
  readonly from: string;
  readonly to: string;
  readonly ledgers: readonly LedgerHead[];
}

function movedElsewhere(source: Store, { to }: Fence): Error {
  return new Error(`${source.description} has been moved to ${to}; finish that copy, or copy from there`);
}

/** The target's mark, or undefined if this copy was finished before and is only being checked. */
async function claim(source: Store, target: Store): Promise<Mark | undefined> {
  const { fence } = await endOf(source, systemTenant);
  if (fence === undefined) return markUnfinished(target, "copy", "name an empty store with --to");
  const mark = await unfinishedIn(target);
  if (mark === undefined ? (await target.head(systemTenant)) > 0 : mark.id === fence.transfer) return mark;
  throw movedElsewhere(source, fence);
}

async function move(
  source: Store,
  target: Store,
  master: MasterKey,
  heads: Heads,
  progress: Progress,
): Promise<Copied> {
  const trees = new Map<string, MerkleTree>();
  const pass = async (ledgers: readonly Pinned[]): Promise<void> => {
    for (const ledger of ledgers) {
      const tree = trees.get(ledger.tenant) ?? new MerkleTree();
      trees.set(ledger.tenant, tree);
      await replicate(ledger, target, tree, progress);
    }
  };

  const ledgers = await pinAll(source, master);
  for (const ledger of ledgers) await assertAsRemembered(ledger, heads);
  const mark = await claim(source, target);
  // Nodes go on serving through this pass, so they are down only for what they write meanwhile.
  await pass(ledgers);
  if (mark !== undefined) {
    const fence = { to: target.description, transfer: mark.id };
    // `_system` first, so that no tenant is created behind the list.
    const standing = await fenceOff(source, systemTenant, fence);
    if (standing.transfer !== mark.id) throw movedElsewhere(source, standing);
    for (const { tenant } of await pinAll(source, master)) await fenceOff(source, tenant, fence);
    await pass(await pinAll(source, master));
    // An earlier attempt may have run under a master key that has since been rotated out.
    for (const tenant of trees.keys()) await eraseKeyringsExcept(target, tenant, master);
    await markFinished(target, mark);
  }
  const copied = [...trees].map(([tenant, tree]) => ledgerHead(tenant, tree));
  return { from: source.description, to: target.description, ledgers: copied };
}

/** Moves every ledger to another store. At no moment can nodes write to both, and running it again resumes it. */
export function copyLedgers(settings: StorageSettings, targetUrl: string, progress: Progress): Promise<Copied> {
  const { folder, storeUrl, keyFile } = locate(settings);
  return withUsedStore(storeUrl, {}, async (source) => {
    await assertFinished(source);
    const master = readMasterKey(keyFile);
    return withStore(targetUrl, {}, (target) => move(source, target, master, new Heads(folder.heads), progress));
  });
}
