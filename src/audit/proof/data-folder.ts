import { existsSync } from "node:fs";
import { systemTenant } from "../../events/names.js";
import { type Checkpoint, checkpointText, verifierKeyOf } from "../../keys/checkpoint.js";
import type { MasterKey } from "../../keys/master-key.js";
import { loadMasterKey, type MasterKeySettings } from "../../keys/master-key-source.js";
import { originOf } from "../../keys/origin.js";
import { LedgerFault } from "../../ledger/errors.js";
import { behind, Heads } from "../../ledger/heads.js";
import { holdsHead, type Source } from "../../ledger/history.js";
import { Keyring } from "../../ledger/keyring.js";
import { readSlot } from "../../ledger/slot.js";
import { openStore } from "../../ledger/stores/open.js";
import type { Store } from "../../ledger/stores/store.js";
import { type Restore, restoreOf } from "../../projections/proof.js";
import type { DataFolder } from "../../system/data-folder.js";
import { progressOf, progressSchema, progressSlot, sameHead } from "../witnesses/progress.js";
import { ProofFailure } from "./failure.js";
import { scanLedger } from "./scan.js";
import { departure, requireCheckpoint } from "./signed-head.js";

export interface FolderCheck extends MasterKeySettings {
  readonly folder: DataFolder;
  readonly store?: string | undefined;
  readonly tenant: string;
  readonly key: string | undefined;
  /** The text of a kept checkpoint. */
  readonly since: string | undefined;
  /** Whether to look for cosignatures. */
  readonly witnessed?: boolean;
  readonly advanced: (done: number, total: number) => void;
}

export interface CheckedFolder {
  readonly head: Checkpoint;
  readonly kept: Checkpoint | undefined;
  /** Whether `heads/` remembered this ledger. If not, a store that was cut short looks whole. */
  readonly remembered: boolean;
  readonly restores: readonly Restore[];
  /** The head as a note, if the store holds cosignatures of it. */
  readonly notes: readonly string[];
}

/** Checks a tenant's ledger, and `_system`, straight from the store. It takes no lock and writes no event. */
export async function verifyDataFolder(check: FolderCheck): Promise<CheckedFolder> {
  const { folder, tenant } = check;
  const master = await loadMasterKey({ ...check, data: folder.root });
  const store = await openStore(check.store ?? `sqlite:${folder.store}`, { readOnly: true });
  try {
    const checked = await verifyLedger(store, master, check);
    if (tenant !== systemTenant) {
      await verifyLedger(store, master, {
        ...check,
        tenant: systemTenant,
        key: undefined,
        since: undefined,
        witnessed: false,
      });
    }
    return checked;
  } finally {
    await store.close();
  }
}

async function cosignedNotes(source: Source, head: Checkpoint): Promise<string[]> {
  const { checkpoints } = progressOf(head.origin, (await readSlot(source, progressSlot, progressSchema)).value);
  return checkpoints
    .filter((each) => sameHead(each, head))
    .map(({ cosignatures }) => `${checkpointText(head)}\n${cosignatures.map(({ line }) => line).join("")}`);
}

async function verifyLedger(store: Store, master: MasterKey, check: FolderCheck): Promise<CheckedFolder> {
  const { folder, tenant, key, since, advanced } = check;
  try {
    const seen = existsSync(folder.heads) ? new Heads(folder.heads).read(tenant) : undefined;
    const size = await store.head(tenant);
    if (size === 0 && seen !== undefined) throw behind(0, seen.size);
    if (size === 0) throw new ProofFailure(`${store.description} holds no ledger ${tenant}; check --tenant`);

    const source = { store, tenant, keyring: await Keyring.open(store, master, tenant) };
    const origins = [originOf(tenant, source.keyring.ledger)];
    const restores: Restore[] = [];
    let head: Checkpoint = { origin: "", size: 0, root: "" };
    for await (const step of scanLedger(source, { seen, exporting: false })) {
      restores.push(...step.restores.map(restoreOf));
      origins.push(...step.restores.flatMap(({ data }) => data.origin?.name ?? []));
      head = { origin: origins.at(-1) as string, ...step.head };
      advanced(head.size, size);
    }

    const keys = origins.flatMap((origin) => source.keyring.sets.map((set) => verifierKeyOf(origin, set)));
    if (key !== undefined && !keys.includes(key)) throw new ProofFailure(`--key is no key of the ledger ${tenant}`);
    const kept = since === undefined ? undefined : requireCheckpoint(since, keys, "the kept checkpoint");
    // Checkpoints are signed only where a commit ends, and each commit's tag has just been checked.
    if (kept !== undefined && !(await holdsHead(source, kept))) throw departure(kept, head);
    return {
      head,
      kept,
      restores,
      notes: check.witnessed ? await cosignedNotes(source, head) : [],
      remembered: seen !== undefined,
    };
  } catch (error) {
    if (error instanceof LedgerFault) throw new ProofFailure(error.problem, error.position, tenant);
    throw error;
  }
}
