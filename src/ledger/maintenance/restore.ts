import { join } from "node:path";
import { recordRestore } from "../../commands/tenants.js";
import { systemTenant } from "../../events/names.js";
import { verifierKeyOf } from "../../keys/checkpoint.js";
import type { MasterKey } from "../../keys/master-key.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { DataFolder } from "../../system/data-folder.js";
import type { Heads, RememberedHead } from "../heads.js";
import { MerkleTree } from "../merkle.js";
import { markMoved } from "../moved-marker.js";
import { stateFileOf } from "../storage.js";
import type { Store } from "../stores/store.js";
import { voidTimetable } from "../timetable.js";
import { type Mark, markFinished, unfinishedIn } from "../unfinished.js";
import { type Abandoned, abandonedHead } from "./abandoned.js";
import type { Manifest } from "./backup.js";
import {
  assertAsRemembered,
  type LedgerHead,
  type LedgerSnapshot,
  ledgerHead,
  ledgerNames,
  type Progress,
  snapshotOf,
  verifyInto,
  withLedger,
} from "./ledgers.js";
import { type LostHistory, readLostHistory } from "./lost-history.js";
import { abandonedKeys, newOrigin } from "./new-origin.js";
import { replicate } from "./transfer-chunks.js";

export interface Restoration {
  readonly folder: DataFolder;
  readonly master: MasterKey;
  readonly heads: Heads;
  /** The history to go back to: a backup, or `target` itself when its own tools took it back. */
  readonly older: Store;
  readonly manifest: Manifest | undefined;
  /** The store that was in use, if it can still be read. */
  readonly abandoned: Store | undefined;
  /** Closes `abandoned` to nodes that still point at it, and sends them here. */
  readonly movedTo: string | undefined;
  readonly target: Store;
  readonly markTarget: () => Promise<Mark>;
  /** The ledgers to take back. The others carry on from where they are. Undefined means all. */
  readonly only: readonly string[] | undefined;
  /** Where the lost events are written. */
  readonly reportFolder: string;
  readonly progress: Progress;
  /** Hears of what could not be read or saved. The restore goes on without it. */
  readonly warn: (message: string) => void;
}

export interface RestoredLedger extends LedgerHead {
  readonly epoch: number;
  /** The new origin, and its verifier key, which witnesses must be given. */
  readonly origin: string;
  readonly key: string;
  readonly abandoned: Abandoned | undefined;
  /** Undefined if nothing tells. Other nodes may have seen more. */
  readonly events_lost: number | undefined;
  readonly lost: LostHistory | undefined;
}

export interface Restored {
  readonly ledgers: readonly RestoredLedger[];
  /** Tenants that were created after the backup. */
  readonly left_behind: readonly { readonly tenant: string; readonly lost: LostHistory | undefined }[];
  /** What this node is to remember, once the target is the store in use. */
  readonly heads: ReadonlyMap<string, RememberedHead>;
  readonly listed: readonly { readonly name: string; readonly ledger: string }[];
}

function takesBack({ only }: Restoration, tenant: string): boolean {
  return only?.includes(tenant) ?? true;
}

/** Every ledger that the target will hold, each from the store that it is to come from. */
async function snapshotKept(job: Restoration): Promise<LedgerSnapshot[]> {
  const keptOf = (tenant: string): Promise<LedgerSnapshot> => {
    const store = takesBack(job, tenant) || job.older === job.target ? job.older : job.abandoned;
    if (store === undefined)
      throw new Error("--only keeps the other ledgers of the store in use; name it with --abandoned-store");
    return snapshotOf(store, job.master, tenant);
  };
  const names = await ledgerNames(await keptOf(systemTenant));
  const unknown = job.only?.find((tenant) => !names.includes(tenant));
  if (unknown !== undefined) throw new Error(`--only names ${unknown}, and the ledgers are: ${names.join(", ")}`);
  const kept: LedgerSnapshot[] = [];
  for (const tenant of names) kept.push(await keptOf(tenant));
  return kept;
}

async function checked(job: Restoration, ledger: LedgerSnapshot): Promise<MerkleTree> {
  const tree = await verifyInto(new MerkleTree(), ledger, job.progress);
  if (!takesBack(job, ledger.tenant)) {
    await assertAsRemembered(ledger, job.heads);
  } else if (job.manifest !== undefined) {
    const promised = job.manifest.ledgers.find(({ tenant }) => tenant === ledger.tenant);
    if (promised?.root !== ledgerHead(ledger.tenant, tree).root) {
      throw new Error(`the backup's ledger ${ledger.tenant} is not the one that its manifest names; restore another`);
    }
  }
  return tree;
}

async function lostOf(job: Restoration, tenant: string, kept?: LedgerSnapshot): Promise<LostHistory | undefined> {
  const file = join(job.reportFolder, `${tenant}.lost.jsonl`);
  return job.abandoned && readLostHistory(job.abandoned, { tenant, kept, file }, job.warn);
}

/** The tenants that the abandoned store or this node knows of. */
async function formerTenants({ abandoned, master, heads, warn }: Restoration): Promise<string[]> {
  const listed =
    abandoned &&
    (await snapshotOf(abandoned, master, systemTenant)
      .then(ledgerNames)
      .catch(({ message }: Error) =>
        warn(
          `the abandoned store's tenants cannot be listed (${message}), so one that this node never saw may be gone`,
        ),
      ));
  return [...new Set([systemTenant, ...(listed ?? []), ...heads.tenants()])];
}

async function takeBack(
  job: Restoration,
  kept: LedgerSnapshot,
  tree: MerkleTree,
): Promise<[RestoredLedger, RememberedHead]> {
  const { tenant } = kept;
  const abandoned = await abandonedHead({ ...job, store: job.abandoned }, kept, tree);
  const lost = await lostOf(job, tenant, kept);
  const known = abandoned !== undefined || lost?.complete;
  const events_lost = known ? Math.max(lost?.events ?? 0, (abandoned?.size ?? 0) - kept.size) : undefined;
  job.progress(`folding ${tenant}`, 0, kept.size);
  const where = { store: job.target, master: job.master, tenant, stateFile: stateFileOf(job.folder, tenant) };
  return withLedger(where, async (ledger) => {
    await ledger.sync();
    const signers = await abandonedKeys(ledger, job.abandoned, job.master);
    const facts = { abandoned, backup_taken_at: job.manifest?.taken_at };
    await ledger.submit(
      ledger.ownCaller(),
      recordRestore(facts, (epoch) => newOrigin(ledger, epoch, signers)),
    );
    const { origin, keys } = ledger;
    const { id, epoch } = ledgerFacts(ledger.state);
    return [
      { ...ledgerHead(tenant, tree), epoch, origin, key: verifierKeyOf(origin, keys), abandoned, events_lost, lost },
      { ledger: id, epoch, ...ledger.head },
    ];
  });
}

/** Fills the target and records the restore in it. No store is changed until all that is kept has verified. */
export async function restoreInto(job: Restoration): Promise<Restored> {
  const trees = new Map<string, MerkleTree>();
  for (const ledger of await snapshotKept(job)) {
    const untouched = job.older === job.target && !takesBack(job, ledger.tenant);
    if (!untouched) trees.set(ledger.tenant, await checked(job, ledger));
  }
  const mark = await job.markTarget();
  // Two URLs can name one store, which the mark gives away.
  if (job.movedTo !== undefined && job.abandoned !== undefined && (await unfinishedIn(job.abandoned))?.id !== mark.id) {
    const marker = { to: job.movedTo, transfer: mark.id };
    await markMoved(job.abandoned, systemTenant, marker);
    for (const tenant of await formerTenants(job)) await markMoved(job.abandoned, tenant, marker);
  }

  const ledgers: RestoredLedger[] = [];
  const heads = new Map<string, RememberedHead>();
  // Taken again, since a ledger that carries on may have grown until it was marked as moved.
  const kept = await snapshotKept(job);
  for (const ledger of kept) {
    if (ledger.store !== job.target) await replicate(ledger, job.target, new MerkleTree(), job.progress);
    const tree = trees.get(ledger.tenant);
    if (tree === undefined || !takesBack(job, ledger.tenant)) continue;
    const [restored, head] = await takeBack(job, ledger, await verifyInto(tree, ledger, job.progress));
    ledgers.push(restored);
    heads.set(ledger.tenant, head);
  }

  const listed = kept.map(({ tenant, keyring }) => ({ name: tenant, ledger: keyring.ledger }));
  const left_behind = [];
  for (const tenant of await formerTenants(job)) {
    if (!listed.some(({ name }) => name === tenant)) left_behind.push({ tenant, lost: await lostOf(job, tenant) });
  }
  await voidTimetable(job.target);
  await markFinished(job.target, mark);
  return { ledgers, left_behind, heads, listed };
}
