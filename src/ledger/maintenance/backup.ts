import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { instant } from "../../events/fields.js";
import type { MasterKey } from "../../keys/master-key.js";
import { loadMasterKey } from "../../keys/master-key-source.js";
import { syncFolder } from "../../system/sync-folder.js";
import { Heads } from "../heads.js";
import { MerkleTree } from "../merkle.js";
import { locate, type StorageSettings } from "../storage.js";
import { openStore } from "../stores/open.js";
import { assertFinished } from "../unfinished.js";
import { type CarriedSlot, carriedSlot, putSlots, slotsOf } from "./carried-slots.js";
import { assertAsRemembered, ledgerHead, type Progress, snapshotAll, withStore, withUsedStore } from "./ledgers.js";
import { deliver, type TransferChunk, transferChunk, transferChunksOf } from "./transfer-chunks.js";

const storeFile = "ledgers.db";
const manifestFile = "backup.json";
export const cutShort = "the backup was cut short, and nothing was kept; try again";

const manifest = z.object({
  format: z.literal("txco-backup/1"),
  taken_at: instant,
  /** The id of the master key that opens it. */
  master_key_id: z.string().max(16),
  ledgers: z.array(z.object({ tenant: z.string(), size: z.int(), root: z.string() })),
});
export type Manifest = z.infer<typeof manifest>;

/** A backup as it travels: chunks, then the manifest. Without that last item it is incomplete. */
export const backupItem = z.discriminatedUnion("kind", [
  transferChunk,
  // Slots are no item of their own, which a client that knows none would refuse.
  z.object({ kind: z.literal("manifest"), manifest, slots: z.array(carriedSlot).optional() }),
  z.object({ kind: z.literal("failure"), message: z.string() }),
]);
export type BackupItem = z.infer<typeof backupItem>;

export interface BackupJob {
  readonly storeUrl: string;
  readonly master: MasterKey;
  readonly headsFolder: string;
}

/** Reads every ledger up to where it stood at the start. It takes no lock, so nodes go on serving. */
export async function* readLedgers({ storeUrl, master, headsFolder }: BackupJob): AsyncGenerator<BackupItem> {
  const store = await openStore(storeUrl, { readOnly: true });
  try {
    await assertFinished(store);
    const taken_at = new Date().toISOString();
    const ledgers: Manifest["ledgers"] = [];
    const slots: CarriedSlot[] = [];
    for (const ledger of await snapshotAll(store, master)) {
      await assertAsRemembered(ledger, new Heads(headsFolder));
      slots.push(...(await slotsOf(ledger)));
      const tree = new MerkleTree();
      yield* transferChunksOf(ledger, tree);
      ledgers.push(ledgerHead(ledger.tenant, tree));
    }
    yield {
      kind: "manifest",
      manifest: { format: "txco-backup/1", taken_at, master_key_id: master.id, ledgers },
      slots,
    };
  } finally {
    await store.close();
  }
}

/** The same, with no chassis to ask. */
export async function* readOwnLedgers(settings: StorageSettings): AsyncGenerator<BackupItem> {
  const { folder, storeUrl } = locate(settings);
  const master = await withUsedStore(storeUrl, { readOnly: true }, () => loadMasterKey(settings));
  yield* readLedgers({ storeUrl, master, headsFolder: folder.heads });
}

async function fill(file: string, items: AsyncIterable<BackupItem>, progress: Progress): Promise<Manifest> {
  let last: Extract<BackupItem, { kind: "manifest" }> | undefined;
  async function* chunks(): AsyncGenerator<TransferChunk> {
    for await (const item of items) {
      if (item.kind === "failure") throw new Error(item.message);
      if (item.kind === "manifest") last = item;
      else yield item;
    }
  }
  await withStore(`sqlite:${file}`, {}, async (store) => {
    await deliver(store, chunks(), progress);
    await putSlots(store, last?.slots ?? []);
  });
  if (last === undefined) throw new Error(cutShort);
  // Out of WAL mode it is one file, which can be read from a read-only disk.
  new Database(file).exec("PRAGMA journal_mode = DELETE").close();
  return last.manifest;
}

/** The manifest is written last, so a folder that has one is whole. */
export async function writeBackup(
  out: string,
  items: AsyncIterable<BackupItem>,
  progress: Progress,
): Promise<Manifest> {
  const made = mkdirSync(out, { recursive: true, mode: 0o700 });
  if (readdirSync(out).length > 0) throw new Error(`${out} is not empty; name a new folder with --out`);
  const file = join(out, storeFile);
  try {
    const written = await fill(file, items, progress);
    await writeFileAtomic(join(out, manifestFile), `${JSON.stringify(written, undefined, 2)}\n`, { mode: 0o600 });
    syncFolder(out);
    return written;
  } catch (error) {
    rmSync(made ?? file, { recursive: true, force: true });
    throw error;
  }
}

/** What a backup's folder says of itself, and the URL of the store in it. */
export function findBackup(folder: string): { manifest: Manifest; storeUrl: string } {
  const file = join(folder, manifestFile);
  if (existsSync(file)) {
    try {
      const text = readFileSync(file, "utf8").trim();
      return { manifest: manifest.parse(JSON.parse(text)), storeUrl: `sqlite:${join(folder, storeFile)}` };
    } catch {
      throw new Error(`${file} is damaged, or is from a later version; restore another backup`);
    }
  }
  const cause = existsSync(join(folder, "events.jsonl"))
    ? "is an export, which holds no secrets or keys"
    : `has no ${manifestFile}, so it is no backup or was cut short`;
  throw new Error(`${folder} ${cause}; name a folder that txco ledger backup wrote`);
}
