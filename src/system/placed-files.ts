import { randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { filePath, variableOfFile } from "../events/names.js";
import { FileError, isolatedCopies, type MemoryFile, memoryFile, memoryFileAt } from "./memory-file.js";

/** What a sandbox's paths start from. */
export interface Bases {
  readonly dir: string;
  readonly home: string;
  /** Given for isolated work, whose bases hold no link: whether it sees this machine's own file at a path. */
  readonly isMounted?: ((path: string) => boolean) | undefined;
}

export interface PlacedFiles {
  /** For each file that is declared as `$NAME`: that variable, with the file's private path. */
  readonly variables: ReadonlyMap<string, Buffer>;
  /** What is still to be written inside the isolation, by path. */
  readonly inside: ReadonlyMap<string, Buffer>;
  /** Gives a replaceable file new bytes, in one step. It answers what is to be written inside the isolation. */
  replace(path: string, bytes: Buffer): ReadonlyMap<string, Buffer>;
  /** Takes away the files, and the folders that were made for them and are empty. */
  remove(): void;
}

/** The files whose bytes may change while the work runs. */
export interface Replaceable {
  readonly paths: readonly string[];
  /** A private folder. A memory file cannot be swapped in one step, so a `$NAME` leads through a link there. */
  readonly folder: string;
}

/** A name in a folder that is held open, so that no link which appears meanwhile can lead elsewhere. */
interface Entry {
  readonly path: string;
  readonly shown: string;
}

type Undo = (() => void)[];

/** Gives a sandbox's files to this user's processes, all or none, for as long as this one lives. Throws a `FileError`. */
export function placeFiles(files: ReadonlyMap<string, Buffer>, bases: Bases, replaceable?: Replaceable): PlacedFiles {
  const undo: Undo = [];
  const variables = new Map<string, Buffer>();
  const inside = new Map<string, Buffer>();
  const insidePaths = new Map<string, string>();
  const swaps = new Map<string, (bytes: Buffer) => void>();
  const replace = (path: string, bytes: Buffer): ReadonlyMap<string, Buffer> => {
    swaps.get(path)?.(bytes);
    const insidePath = insidePaths.get(path);
    return new Map(insidePath === undefined ? [] : [[insidePath, bytes]]);
  };
  const remove = (): void => {
    swaps.clear();
    for (const step of undo.splice(0).reverse()) {
      try {
        step();
      } catch {
        // The work has removed it, or has put something of its own there.
      }
    }
  };
  try {
    if (files.size > 0) memoryFile(Buffer.alloc(0)).close();
    // Dead links go first: in a container, this process has the last one's pid, and its files would revive them.
    const entries = new Map([...files.keys()].map((path) => [path, makeRoom(path, bases, undo)]));
    for (const [path, bytes] of files) {
      // Of an isolated file, this process only holds the sign that its link is in use.
      const file = memoryFile(bases.isMounted ? Buffer.alloc(0) : bytes);
      undo.push(file.close);
      const target = bases.isMounted ? isolatedCopies + file.path : file.path;
      const isVariable = variableOfFile(path) !== undefined;
      const isSwapped = replaceable !== undefined && !bases.isMounted && replaceable.paths.includes(path);
      const entry = entries.get(path) ?? (isSwapped ? privateEntry(replaceable.folder, path) : undefined);
      if (bases.isMounted) {
        const insidePath = entry || isVariable ? target : join(...split(path, bases));
        inside.set(insidePath, bytes);
        insidePaths.set(path, insidePath);
      }
      if (isVariable) variables.set(path.slice(1), Buffer.from(entry?.path ?? target));
      const relink = entry && link(entry, target, undo);
      if (relink && isSwapped) swaps.set(path, swapping(relink, undo));
    }
    return { variables, inside, replace, remove };
  } catch (error) {
    remove();
    throw error;
  }
}

/** Throws what `placeFiles` would, so that no secret is released only to be thrown away. */
export function checkPlaces(paths: readonly string[], bases: Bases): void {
  placeFiles(new Map(paths.map((path) => [path, Buffer.alloc(0)])), bases).remove();
}

function split(path: string, { dir, home }: Bases): [base: string, below: string] {
  return path.startsWith("~/") ? [home, path.slice(2)] : [dir, path];
}

/** Makes the folders of a path, and frees its last part. Undefined for a file that needs no place on this machine. */
function makeRoom(path: string, bases: Bases, undo: Undo): Entry | undefined {
  if (!filePath.safeParse(path).success) throw new FileError("the chassis named a file that no sandbox can declare.");
  if (variableOfFile(path) !== undefined) return undefined;
  const [base, below] = split(path, bases);
  if (bases.isMounted?.(join(base, below)) === false) {
    if (base === bases.home) return undefined;
    throw new FileError(`isolated work would not see a file in ${base}. Use another --dir, or mount that folder.`);
  }
  let entry: Entry = { path: base, shown: base };
  for (const [depth, name] of below.split("/").entries()) {
    const folder = depth === 0 ? openFolder(entry, 0, undo) : enter(entry, undo);
    // Other isolated work in the same folder could have put a link in the base's place.
    if (bases.isMounted && readlinkSync(`/proc/self/fd/${folder}`) !== entry.shown)
      throw new FileError(`${entry.shown} was moved while a sandbox's file was being made there.`);
    entry = { path: `/proc/self/fd/${folder}/${name}`, shown: join(entry.shown, name) };
  }
  clear(entry);
  return entry;
}

function enter(entry: Entry, undo: Undo): number {
  const made = attempt(entry, () => {
    try {
      mkdirSync(entry.path, 0o700);
      return true;
    } catch (error) {
      if (lstatSync(entry.path, { throwIfNoEntry: false }) === undefined) throw error;
      return false;
    }
  });
  if (made) undo.push(() => rmdirSync(entry.path));
  else if (lstatSync(entry.path).isSymbolicLink())
    throw new FileError(`${entry.shown} is a link, and a sandbox's file is never made through one. Use a real folder.`);
  return openFolder(entry, constants.O_NOFOLLOW, undo);
}

function openFolder(entry: Entry, flags: number, undo: Undo): number {
  const folder = attempt(entry, () => openSync(entry.path, constants.O_RDONLY | constants.O_DIRECTORY | flags));
  undo.push(() => closeSync(folder));
  return folder;
}

/** Removes a link of ours whose launcher was killed, and refuses anything else. */
function clear(entry: Entry): void {
  const found = attempt(entry, () => lstatSync(entry.path, { throwIfNoEntry: false }));
  if (found === undefined) return;
  const ours = found.isSymbolicLink() && found.uid === process.geteuid?.();
  const earlier = ours ? memoryFileAt(attempt(entry, () => readlinkSync(entry.path))) : undefined;
  if (earlier === undefined)
    throw new FileError(`${entry.shown} exists, and a sandbox never replaces a file. Move it, or use another path.`);
  if (earlier.held) {
    const next = "Wait for that to end, or declare the file as $VARIABLE, which gives each run its own.";
    throw new FileError(`${entry.shown} is a file of work that is still running (pid ${earlier.pid}). ${next}`);
  }
  attempt(entry, () => unlinkSync(entry.path));
}

function privateEntry(folder: string, name: string): Entry {
  const path = join(folder, `file-${name.slice(1)}`);
  return { path, shown: path };
}

/** Answers a way to make the link lead elsewhere, in one step. */
function link(entry: Entry, first: string, undo: Undo): (next: string) => void {
  let target = first;
  attempt(entry, () => symlinkSync(target, entry.path));
  undo.push(() => {
    if (readlinkSync(entry.path) === target) unlinkSync(entry.path);
  });
  return (next) =>
    attempt(entry, () => {
      // A file that the work saved in its place is never replaced.
      if (readlinkSync(entry.path) !== target) return;
      const draft = join(dirname(entry.path), `.txco-${randomUUID()}`);
      symlinkSync(next, draft);
      renameSync(draft, entry.path);
      target = next;
    });
}

/** The file before stays open until the next swap, for a reader that has followed the link and has yet to open it. */
function swapping(relink: (next: string) => void, undo: Undo): (bytes: Buffer) => void {
  const held: MemoryFile[] = [];
  undo.push(() => {
    for (const file of held) file.close();
  });
  return (bytes) => {
    const file = memoryFile(bytes);
    try {
      relink(file.path);
    } catch (error) {
      file.close();
      throw error;
    }
    if (held.push(file) > 2) held.shift()?.close();
  };
}

const causes: Record<string, string> = {
  ENOENT: "does not exist",
  ENOTDIR: "is not a folder",
  EEXIST: "is needed twice, or has just been made by other work",
  EACCES: "is not this user's to write",
  EROFS: "is on a read-only file system",
};

function attempt<Result>({ shown }: Entry, step: () => Result): Result {
  try {
    return step();
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    throw new FileError(`a sandbox's file cannot be made: ${shown} ${causes[code] ?? `failed with ${code}`}.`);
  }
}
