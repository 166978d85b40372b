import { existsSync, renameSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { systemTenant } from "../../events/names.js";
import { loadMasterKey } from "../../keys/master-key-source.js";
import { syncFolder } from "../../system/sync-folder.js";
import { Heads } from "../heads.js";
import { locate, lockFolder, type StorageSettings } from "../storage.js";
import { openStore } from "../stores/open.js";
import type { Store } from "../stores/store.js";
import { sqliteFileOf } from "../stores/url.js";
import { assertFinished, type Mark, markUnfinished } from "../unfinished.js";
import { findBackup } from "./backup.js";
import { assertAsRemembered, assertNotMoved, type Progress, snapshotOf, withStore, withUsedStore } from "./ledgers.js";
import { type Restoration, type Restored, restoreInto } from "./restore.js";

const sqliteSuffixes = ["", "-wal", "-shm"];
const notEmptyAdvice =
  "a store never drops events, so restore into an empty one and name this one with --abandoned-store; " +
  "or, if its own tools took it back already, leave out the backup's folder";

export interface RestoreRequest {
  /** Without one, the store is accepted as it is. */
  readonly backup: string | undefined;
  readonly abandonedUrl: string | undefined;
  readonly only: readonly string[] | undefined;
  readonly progress: Progress;
}

export interface RestoreReport extends Pick<Restored, "ledgers" | "left_behind"> {
  readonly store: string;
  /** What could not be read or saved, and what follows from that. */
  readonly warnings: readonly string[];
  /** Where the SQLite file that was in use now is. */
  readonly abandoned_file?: string | undefined;
}

type Common = Pick<Restoration, "folder" | "master" | "heads" | "only" | "reportFolder" | "progress" | "warn">;
type Plan = Omit<Restoration, "target" | "markTarget" | "movedTo">;
type Outcome = Restored & Pick<RestoreReport, "store" | "abandoned_file">;

async function fill(plan: Plan & Partial<Pick<Restoration, "movedTo">>, targetUrl: string): Promise<Outcome> {
  return withStore(targetUrl, {}, async (target) => {
    const markTarget = (): Promise<Mark> => markUnfinished(target, "restore", notEmptyAdvice);
    return {
      ...(await restoreInto({ movedTo: target.description, ...plan, target, markTarget })),
      store: target.description,
    };
  });
}

/** Builds a new file beside the one in use, and swaps them only when it is whole. The old one is kept. */
async function replaceFile(plan: Plan, file: string, stamp: string): Promise<Outcome> {
  const [draft, aside] = [`${file}.restoring`, `${file}.abandoned-${stamp}`];
  const discardDraft = (): void => {
    for (const suffix of sqliteSuffixes) rmSync(draft + suffix, { force: true });
  };
  discardDraft();
  const inUse = plan.abandoned
    ? undefined
    : await openStore(`sqlite:${file}`, { readOnly: true }).catch(
        ({ message }: Error) =>
          void plan.warn(`the store in use cannot be read (${message}), so the changes to make again are unknown`),
      );
  try {
    // A file that is moved aside needs no moved marker, and stays as it was.
    const movedTo = plan.abandoned && `sqlite:${file}`;
    const outcome = await fill({ ...plan, abandoned: plan.abandoned ?? inUse, movedTo }, `sqlite:${draft}`);
    await inUse?.close();
    for (const suffix of sqliteSuffixes) if (existsSync(file + suffix)) renameSync(file + suffix, aside + suffix);
    renameSync(draft, file);
    syncFolder(dirname(file));
    return { ...outcome, store: `sqlite:${file}`, abandoned_file: existsSync(aside) ? aside : undefined };
  } finally {
    await inUse?.close();
    discardDraft();
  }
}

function fromBackup(
  common: Common,
  abandoned: Store | undefined,
  folder: string,
  storeUrl: string,
  stamp: string,
): Promise<Outcome> {
  const { manifest, storeUrl: backupUrl } = findBackup(folder);
  if (manifest.master_key_id !== common.master.id) {
    const which = `the one that was in use at ${manifest.taken_at}`;
    throw new Error(
      `this master key does not open the backup; name ${which} with --secret-master-key or --master-key-command`,
    );
  }
  return withStore(backupUrl, { readOnly: true }, (older) => {
    const plan = { ...common, older, manifest, abandoned };
    const file = sqliteFileOf(storeUrl);
    return file === undefined ? fill(plan, storeUrl) : replaceFile(plan, resolve(file), stamp);
  });
}

/** Whether this node has seen the store before, and would start on it as it is. */
async function isAccepted(store: Store, { heads, master }: Common): Promise<boolean> {
  try {
    await assertFinished(store);
    for (const tenant of heads.tenants()) await assertAsRemembered(await snapshotOf(store, master, tenant), heads);
    return heads.tenants().length > 0;
  } catch {
    return false;
  }
}

function inPlace(common: Common, abandoned: Store | undefined, storeUrl: string): Promise<Outcome> {
  return withUsedStore(storeUrl, {}, async (store) => {
    await assertNotMoved(await snapshotOf(store, common.master, systemTenant));
    // Leaving out the folder by mistake must not end every grant.
    if (common.only === undefined && (await isAccepted(store, common))) {
      throw new Error(
        `${store.description} has all that this node saw; name a backup's folder, or run this on a node that refuses it`,
      );
    }
    const stores = { older: store, target: store, abandoned, movedTo: store.description };
    const restored = await restoreInto({
      ...common,
      ...stores,
      manifest: undefined,
      markTarget: () => markUnfinished(store, "restore"),
    });
    return { ...restored, store: store.description };
  });
}

/** Takes this node's store back to an older history, and records that in each ledger. The node must be stopped. */
export async function restoreLedgers(settings: StorageSettings, request: RestoreRequest): Promise<RestoreReport> {
  const { backup, abandonedUrl, only, progress } = request;
  const { folder, storeUrl } = locate(settings);
  const lock = lockFolder(folder, "stop every node before a restore");
  try {
    const stamp = new Date().toISOString().replace(/[-:.]/g, "");
    const heads = new Heads(folder.heads);
    // Restoring into the default file by oversight would leave two stores that take writes.
    const last = heads.lastStore();
    if (settings.store === undefined && last !== undefined && last !== storeUrl) {
      throw new Error(
        `this node last served from ${last}; name the store to restore into with --store or TXCO_STORE, ` +
          `which is ${storeUrl} for the data folder's own`,
      );
    }
    const reportFolder = join(folder.root, "restores", stamp);
    const warnings = new Set<string>();
    const warn = (message: string): void => void warnings.add(message);
    const common = { folder, master: await loadMasterKey(settings), heads, only, reportFolder, progress, warn };
    const restore = (abandoned?: Store): Promise<Outcome> =>
      backup === undefined
        ? inPlace(common, abandoned, storeUrl)
        : fromBackup(common, abandoned, backup, storeUrl, stamp);
    const {
      heads: restored,
      listed,
      ...report
    } = await (abandonedUrl ? withUsedStore(abandonedUrl, {}, restore) : restore());
    for (const [tenant, head] of restored) await heads.write(tenant, head);
    heads.forgetAllBut(listed);
    return { ...report, warnings: [...warnings] };
  } finally {
    lock.close();
  }
}
