import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { readProc } from "../../sandbox-cli/inherited.js";
import { dataFolder } from "../../system/data-folder.js";

/** SQLite's exclusive lock, as /proc/locks lists it with its holder. A chassis keeps one on its data folder. */
const exclusiveLock = /POSIX +ADVISORY +WRITE +(\d+) \S+ 1073741824 /g;

/** Undefined for another user's process, and for what has ended or been closed meanwhile. */
function ifVisible<Value>(look: () => Value): Value | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

function filesOpenIn(pid: string): string[] {
  const descriptors = ifVisible(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.flatMap((descriptor) => ifVisible(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) ?? []);
}

/** The data folders that this user's processes are using, which a caller who names a chassis by its URL does not know. */
export function dataFoldersInUse(): string[] {
  const locks = readProc(".", "locks").toString().matchAll(exclusiveLock);
  const files = [...new Set([...locks].map(([, pid = ""]) => pid))].flatMap(filesOpenIn);
  return files.flatMap((file) => {
    const { root, lock, heads } = dataFolder(dirname(file));
    return file === lock && existsSync(heads) ? root : [];
  });
}
