import { systemTenant } from "../../events/names.js";
import type { MasterKey } from "../../keys/master-key.js";
import { loadMasterKey } from "../../keys/master-key-source.js";
import { Heads } from "../heads.js";
import { eraseKeyringsExcept } from "../keyring.js";
import { MerkleTree } from "../merkle.js";
import { endOf, type MovedMarker, markMoved } from "../moved-marker.js";
import { locate, type StorageSettings } from "../storage.js";
import type { Store } from "../stores/store.js";
import { voidTimetable } from "../timetable.js";
import { assertFinished, type Mark, markFinished, markUnfinished, unfinishedIn } from "../unfinished.js";
import {
  assertAsRemembered,
  type LedgerHead,
  type LedgerSnapshot,
  ledgerHead,
  type Progress,
  snapshotAll,
  withStore,
  withUsedStore,
} from "./ledgers.js";
import { replicate } from "./transfer-chunks.js";

export interface Copied {
  readonly from: string;
  readonly to: string;
  readonly ledgers: readonly LedgerHead[];
}

function movedElsewhere(source: Store, { to }: MovedMarker): Error {
  return new Error(`${source.description} has been moved to ${to}; finish that copy, or copy from there`);
}

/** The target's mark, or undefined if this copy was finished before and is only being checked. */
async function claim(source: Store, target: Store): Promise<Mark | undefined> {
  const { marker } = await endOf(source, systemTenant);
  if (marker === undefined) return markUnfinished(target, "copy", "name an empty store with --to");
  const mark = await unfinishedIn(target);
  if (mark === undefined ? (await target.head(systemTenant)) > 0 : mark.id === marker.transfer) return mark;
  throw movedElsewhere(source, marker);
}

async function move(
  source: Store,
  target: Store,
  master: MasterKey,
  heads: Heads,
  progress: Progress,
): Promise<Copied> {
  const trees = new Map<string, MerkleTree>();
  const pass = async (ledgers: readonly LedgerSnapshot[]): Promise<void> => {
    for (const ledger of ledgers) {
      const tree = trees.get(ledger.tenant) ?? new MerkleTree();
      trees.set(ledger.tenant, tree);
      await replicate(ledger, target, tree, progress);
    }
  };

  const ledgers = await snapshotAll(source, master);
  for (const ledger of ledgers) await assertAsRemembered(ledger, heads);
  const mark = await claim(source, target);
  // Nodes go on serving through this pass, so they are down only for what they write meanwhile.
  await pass(ledgers);
  if (mark !== undefined) {
    const marker = { to: target.description, transfer: mark.id };
    // `_system` first, so that no tenant is created behind the list.
    const standing = await markMoved(source, systemTenant, marker);
    if (standing.transfer !== mark.id) throw movedElsewhere(source, standing);
    for (const { tenant } of await snapshotAll(source, master)) await markMoved(source, tenant, marker);
    await pass(await snapshotAll(source, master));
    // An earlier attempt may have run under a master key that has since been rotated out.
    for (const tenant of trees.keys()) await eraseKeyringsExcept(target, tenant, master);
    await voidTimetable(target);
    await markFinished(target, mark);
  }
  const copied = [...trees].map(([tenant, tree]) => ledgerHead(tenant, tree));
  return { from: source.description, to: target.description, ledgers: copied };
}

/** Moves every ledger to another store. At no moment can nodes write to both, and running it again resumes it. */
export function copyLedgers(settings: StorageSettings, targetUrl: string, progress: Progress): Promise<Copied> {
  const { folder, storeUrl } = locate(settings);
  return withUsedStore(storeUrl, {}, async (source) => {
    await assertFinished(source);
    const master = await loadMasterKey(settings);
    return withStore(targetUrl, {}, (target) => move(source, target, master, new Heads(folder.heads), progress));
  });
}
