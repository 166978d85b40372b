import { accessSync, constants, existsSync, lstatSync, readdirSync, realpathSync, statfsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import Database from "better-sqlite3";
import { locate } from "../../ledger/storage.js";
import { isBusy } from "../../ledger/stores/sqlite/connect.js";
import type { Settings } from "../../runtime/settings.js";
import type { DataFolder } from "../../system/data-folder.js";
import { someOf } from "../../wording/counts.js";
import { Check, type Finding } from "./finding.js";

const mebibyte = 1024 * 1024;
/** A few large commits, with their state and index, take this much. */
const freeBytesMin = 16 * mebibyte;
const freeBytesAdvised = 512 * mebibyte;

/** Whether a process holds the folder's lock. Reading the lock's file fails only then. */
export function isInUse({ lock }: DataFolder): boolean {
  let db: Database.Database | undefined;
  try {
    db = new Database(lock, { readonly: true, timeout: 0 });
    db.pragma("schema_version");
    return false;
  } catch (error) {
    return isBusy(error);
  } finally {
    db?.close();
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

/** A command that was run as root leaves files that the node's own user cannot open. */
function filesOfOthers({ root, heads, projections, store, lock, clientFile, urlFile }: DataFolder): string[] {
  const inside = [heads, projections].filter(existsSync).flatMap((at) => readdirSync(at).map((name) => join(at, name)));
  const paths = [heads, projections, store, `${store}-wal`, `${store}-shm`, lock, clientFile, urlFile, ...inside];
  const ownerOf = (path: string): number | undefined => lstatSync(path, { throwIfNoEntry: false })?.uid;
  // A mounted volume is root's, and the node writes there through its group.
  const owner = statSync(root).uid || (ownerOf(lock) ?? 0);
  return owner === 0 ? [] : paths.filter((path) => (ownerOf(path) ?? owner) !== owner);
}

function checkDataFolder(folder: DataFolder): Finding {
  const check = new Check("data_folder");
  const { root } = folder;
  const nearest = nearestExisting(root);
  if (!statSync(nearest).isDirectory()) return check.fail(`${nearest} is not a folder`, "name a folder with --data");
  try {
    for (const path of [nearest, folder.heads, folder.projections].filter(existsSync)) {
      accessSync(path, constants.R_OK | constants.W_OK | constants.X_OK);
    }
  } catch (error) {
    const { path, code } = error as NodeJS.ErrnoException;
    const cure = "run this as the node's user, and give that user a folder that it can write, on a writable disk";
    return check.fail(`this user cannot write to ${path} (${code})`, cure);
  }
  if (nearest !== root) {
    return check.warn(`${root} does not exist`, "a first start makes it; for a node that has run, correct --data");
  }
  const foreign = filesOfOthers(folder);
  if (foreign.length === 0) return check.ok(root);
  return check.fail(`another user owns ${someOf(foreign)}`, `give them to the node's user: chown -R USER ${root}`);
}

/** Whether users outside the owner and the group can get to the path, and then read or write it. */
function isOpenToOthers(path: string): boolean {
  if (!existsSync(path)) return false;
  const reachable = (folder: string): boolean =>
    (statSync(folder).mode & constants.S_IXOTH) !== 0 && (folder === dirname(folder) || reachable(dirname(folder)));
  const real = realpathSync(path);
  return (statSync(real).mode & (constants.S_IROTH | constants.S_IWOTH)) !== 0 && reachable(dirname(real));
}

export function checkPermissions(paths: readonly string[]): readonly Finding[] {
  const check = new Check("permissions");
  const problems = [...new Set(paths)].filter(isOpenToOthers).map((path) => {
    const [message, cure] = [`every user of this machine can read or write ${path}`, `chmod o-rwx ${path}`];
    if (statSync(path).isDirectory()) return check.warn(message, cure);
    return check.fail(message, `${cure}, and replace the key or token in it if others may have seen it`);
  });
  return check.okUnless(problems, "no key or token is open to other users");
}

function checkDisk(paths: readonly string[]): Finding[] {
  const check = new Check("disk");
  const oneForEachDisk = new Map(paths.map(nearestExisting).map((path) => [statSync(path).dev, path]));
  return [...oneForEachDisk.values()].map((path) => {
    const { bavail, bsize } = statfsSync(path);
    const free = bavail * bsize;
    const message = `${Math.floor(free / mebibyte).toLocaleString("en")} MiB free for ${path}`;
    const cure = "make room or enlarge the disk: when it is full, the node hands nothing over";
    if (free < freeBytesMin) return check.fail(message, cure);
    return free < freeBytesAdvised ? check.warn(message, cure) : check.ok(message);
  });
}

export function checkFolder(settings: Settings): Finding[] {
  const { folder, storeUrl, keyFile } = locate(settings);
  // A URL that is malformed is the store check's to report.
  const storeFile = /^\s*sqlite:(.+)/i.exec(storeUrl)?.[1];
  const storeFolders = storeFile === undefined ? [] : [dirname(resolve(storeFile))];
  const keys = [keyFile, folder.clientFile, ...(settings.tlsKey === undefined ? [] : [settings.tlsKey])];
  return [
    checkDataFolder(folder),
    ...checkPermissions([folder.root, ...keys]),
    ...checkDisk([...storeFolders, folder.root]),
  ];
}
