import { parseEvent } from "../../events/index.js";
import { systemTenant } from "../../events/names.js";
import type { MasterKey } from "../../keys/master-key.js";
import { newId } from "../../system/ids.js";
import { LedgerFault } from "../errors.js";
import { assertExtends, type Heads } from "../heads.js";
import { type Source, type VerifiedCommit, verifiedCommits } from "../history.js";
import { Keyring } from "../keyring.js";
import { Ledger } from "../ledger.js";
import { MerkleTree } from "../merkle.js";
import { endOf, movedAway } from "../moved-marker.js";
import { openStore } from "../stores/open.js";
import type { Store } from "../stores/store.js";

/** One ledger in one store, up to a size that is fixed however the store grows. */
export interface LedgerSnapshot extends Source {
  readonly size: number;
}

/** Hears how far a step has come through one ledger. */
export type Progress = (step: string, done: number, total: number) => void;

export async function withStore<Result>(
  url: string,
  options: { readOnly?: boolean },
  work: (store: Store) => Promise<Result>,
): Promise<Result> {
  const store = await openStore(url, options);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

/** As `withStore`, but a mistyped URL makes no new store. */
export async function withUsedStore<Result>(
  url: string,
  options: { readOnly?: boolean },
  work: (store: Store) => Promise<Result>,
): Promise<Result> {
  await withStore(url, { readOnly: true }, async (store) => {
    if ((await store.head(systemTenant)) === 0) throw new Error(`${store.description} holds no ledger.`);
  }).catch(({ message }: Error) => {
    throw new Error(`${message} Give the --data and --store (or TXCO_STORE) that the server runs with.`);
  });
  return withStore(url, options, work);
}

/** The keys are read after the size, so that they open every commit below it. */
export async function snapshotOf(store: Store, master: MasterKey, tenant: string): Promise<LedgerSnapshot> {
  const { size } = await endOf(store, tenant);
  const keyring = await Keyring.open(store, master, tenant);
  if (size === 0) throw new Error(`${store.description} has lost the events of the ledger ${tenant}`);
  return { store, tenant, keyring, size };
}

/** `_system`, then each tenant that it lists. */
export async function ledgerNames(system: LedgerSnapshot): Promise<string[]> {
  const names = [systemTenant];
  for await (const { events } of commitsOf(system, new MerkleTree())) {
    for (const event of events.map(({ body }) => parseEvent(body))) {
      if (event.type === "TenantCreated") names.push(event.data.name);
    }
  }
  return names;
}

export async function snapshotAll(store: Store, master: MasterKey): Promise<LedgerSnapshot[]> {
  const system = await snapshotOf(store, master, systemTenant);
  const snapshots = [system];
  for (const tenant of (await ledgerNames(system)).slice(1)) snapshots.push(await snapshotOf(store, master, tenant));
  return snapshots;
}

/** With several ledgers and stores at hand, a fault has to say whose it is. */
function located({ store, tenant }: Source, error: unknown): unknown {
  if (!(error instanceof LedgerFault)) return error;
  return new Error(`the ledger ${tenant} in ${store.description} cannot be used, ${error.message}`);
}

export async function* commitsOf(ledger: LedgerSnapshot, tree: MerkleTree): AsyncGenerator<VerifiedCommit> {
  try {
    yield* verifiedCommits(ledger, tree, ledger.size);
  } catch (error) {
    throw located(ledger, error);
  }
}

/** Grows `tree` to the ledger's size, checking every tag on the way. */
export async function verifyInto(tree: MerkleTree, ledger: LedgerSnapshot, progress: Progress): Promise<MerkleTree> {
  const step = `checking ${ledger.tenant}`;
  for await (const _ of commitsOf(ledger, tree)) progress(step, tree.size, ledger.size);
  return tree;
}

/** Refuses a ledger that the node with these heads would refuse. */
export async function assertAsRemembered(ledger: Source, heads: Heads): Promise<void> {
  try {
    const seen = heads.read(ledger.tenant);
    if (seen !== undefined) await assertExtends(ledger, seen);
  } catch (error) {
    throw located(ledger, error);
  }
}

export async function assertNotMoved(ledger: Source): Promise<void> {
  const { size, marker } = await endOf(ledger.store, ledger.tenant);
  if (marker !== undefined) throw located(ledger, movedAway(size, marker));
}

/** Opens a ledger to append to it, outside any node. It neither consults nor changes remembered heads. */
export async function withLedger<Result>(
  where: { store: Store; master: MasterKey; tenant: string; stateFile: string },
  work: (ledger: Ledger) => Promise<Result>,
): Promise<Result> {
  const heads = { read: () => undefined, write: async () => undefined };
  const ledger = await Ledger.open({ ...where, heads, clock: Date.now, node: newId("nod"), shared: true });
  try {
    return await work(ledger);
  } finally {
    await ledger.close();
  }
}

export interface LedgerHead {
  readonly tenant: string;
  readonly size: number;
  /** In base64, as a checkpoint has it. */
  readonly root: string;
}

export function base64Root(hex: string): string {
  return Buffer.from(hex, "hex").toString("base64");
}

export function ledgerHead(tenant: string, tree: MerkleTree): LedgerHead {
  return { tenant, size: tree.size, root: base64Root(tree.root()) };
}
