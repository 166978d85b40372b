import { existsSync, readdirSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { dirname, join, resolve } from "node:path";
import { IsolationError } from "../../isolation/errors.js";
import { gitGuards, type Mount, openMount } from "../../isolation/mounts.js";
import { contains, realPath } from "../../isolation/paths.js";
import { dataFolder } from "../../system/data-folder.js";
import { profilePath } from "../credentials/profile.js";

/** The value of one `--mount`. */
export interface MountFlag {
  readonly path: string;
  readonly writable: boolean;
}

/** A folder that no mount may contain. */
interface Guarded {
  readonly what: string;
  readonly path: string;
  /** Whether nothing in it may be mounted either. */
  readonly wholly: boolean;
}

function homes(): string[] {
  try {
    return [homedir(), userInfo().homedir];
  } catch {
    // A container's user may have no account.
    return [process.env.HOME ?? "/"];
  }
}

/** The chassis's folders and the profile's. */
export function privateFolders(data: readonly string[]): Guarded[] {
  return [
    ...data.map((path) => ({ what: "the chassis's data folder", path, wholly: true })),
    { what: "your txco profile", path: dirname(profilePath()), wholly: true },
  ];
}

function guardedFolders(data: readonly string[]): Guarded[] {
  const sockets = ["/tmp", "/run", process.env.XDG_RUNTIME_DIR || "/run"];
  return [
    ...homes().map((path) => ({ what: "your home", path, wholly: false })),
    ...privateFolders(data),
    ...sockets.map((path) => ({ what: "the folder of this machine's sockets", path, wholly: false })),
    { what: "the folder of this machine's processes", path: "/proc", wholly: true },
    { what: "the folder of this machine's devices", path: "/dev", wholly: false },
  ];
}

/** `txco dev --data ./data` leaves one that no variable names. */
function dataFoldersIn({ path }: Mount): Guarded[] {
  const entries = existsSync(`${path}/.`) ? readdirSync(path, { withFileTypes: true }) : [];
  const folders = [path, ...entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(path, name))];
  return folders
    .map((folder) => dataFolder(folder))
    .filter(({ lock, heads }) => existsSync(heads) && existsSync(lock))
    .map(({ root }) => ({ what: "a chassis's data folder", path: root, wholly: true }));
}

/** Where a path leads, and each link on its way, which the work could point elsewhere. */
function placesOf(path: string): string[] {
  const parent = dirname(path);
  if (parent === path) return [];
  const entry = resolve(realPath(parent), path.slice(parent.length).replace(/^\//, ""));
  const real = realPath(path);
  return [real, entry, ...(real === path ? [] : placesOf(parent).filter((place) => place !== realPath(place)))];
}

function open({ path, writable }: MountFlag, named: string, next: string, guarded: readonly Guarded[]): Mount[] {
  try {
    const mount = openMount(path, writable);
    for (const { what, path: folder, wholly } of [...guarded, ...dataFoldersIn(mount)]) {
      const around = [resolve(folder), ...placesOf(resolve(folder))].some((place) => contains(mount.path, place));
      if (!around && !(wholly && contains(realPath(folder), mount.path))) continue;
      const cause = `${named} ${around ? "contains" : "is in"} ${what}, ${folder}, which isolated work must not see`;
      throw new IsolationError("bad_mount", `${cause}. ${next}`);
    }
    return [mount, ...gitGuards(mount)];
  } catch (error) {
    if (error instanceof IsolationError) throw error;
    const { code } = error as NodeJS.ErrnoException;
    throw new IsolationError(
      "bad_mount",
      `${named} ${code === "ENOENT" ? "does not exist" : `cannot be used (${code})`}.`,
    );
  }
}

/** Checks and opens the working directory and each `--mount`. Throws an `IsolationError`. */
export function openChosenMounts(cwd: string, flags: readonly MountFlag[], data: readonly string[]): Mount[] {
  const guarded = guardedFolders(data);
  // Of several flags for one place, the last counts, and a flag can make the working directory read-only.
  const chosen = new Map([{ path: cwd, writable: true }, ...flags].map((flag) => [realPath(flag.path), flag]));
  return [...chosen].flatMap(([real, flag]) =>
    real === cwd
      ? open(flag, `the working directory ${cwd}`, "Start it in a folder of its own.", guarded)
      : open(flag, `--mount ${flag.path}`, "Mount only what the work needs.", guarded),
  );
}
