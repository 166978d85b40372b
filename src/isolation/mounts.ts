import { closeSync, constants, fstatSync, mkdirSync, openSync, readlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { IsolationError } from "./errors.js";

/** Linux's O_PATH, which names a file of any kind and opens nothing. */
const pathOnly = 0o10000000;

/**
 * A file or folder of this machine that the work sees at the same place. It is held open, so that what was checked is
 * what is mounted, whatever other work does to its path meanwhile.
 */
export interface Mount {
  /** With no link in it. */
  readonly path: string;
  readonly writable: boolean;
  readonly descriptor: number;
}

export function openMount(path: string, writable: boolean, flags: number = 0): Mount {
  const descriptor = openSync(path, pathOnly | flags);
  return { path: readlinkSync(`/proc/self/fd/${descriptor}`), writable, descriptor };
}

export function closeMounts(mounts: readonly Mount[]): void {
  for (const { descriptor } of mounts) closeSync(descriptor);
}

function entryOf(folder: Mount, name: string): string {
  return `/proc/self/fd/${folder.descriptor}/${name}`;
}

/** Undefined if there is no such entry. A link cannot be made read-only: the work could put another in its place. */
function pin(folder: Mount, name: string): Mount | undefined {
  let entry: Mount;
  try {
    entry = openMount(entryOf(folder, name), false, constants.O_NOFOLLOW);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
  if (!fstatSync(entry.descriptor).isSymbolicLink()) return entry;
  const cause = `${join(folder.path, name)} is a link, so it cannot be kept read-only, and git would run what the work puts there`;
  throw new IsolationError("bad_mount", `${cause}. Replace it with what it points to, or mount the folder read-only.`);
}

function guardRepository(git: Mount): Mount[] {
  // What is missing cannot be mounted, and the work could then make it.
  if (pin(git, "hooks") === undefined) mkdirSync(entryOf(git, "hooks"), { recursive: true });
  if (pin(git, "config") === undefined) writeFileSync(entryOf(git, "config"), "", { flag: "a" });
  return ["hooks", "config", "config.worktree", "commondir"].flatMap((name) => pin(git, name) ?? []);
}

/** The mounts that keep a writable folder's git hooks and settings read-only, since git runs them outside later. */
export function gitGuards(folder: Mount): Mount[] {
  if (!folder.writable || !fstatSync(folder.descriptor).isDirectory()) return [];
  if (basename(folder.path) === ".git") return guardRepository(folder);
  const git = pin(folder, ".git");
  if (git === undefined) return [];
  // As a mount of its own, `.git` cannot be moved aside. In a worktree it is a file that names the repository.
  return fstatSync(git.descriptor).isDirectory() ? [{ ...git, writable: true }, ...guardRepository(git)] : [git];
}
