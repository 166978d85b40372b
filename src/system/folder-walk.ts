import { type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import type { Problem } from "../rules/index.js";
import { isPassedOver } from "../stacks/layout.js";
import { errorIn } from "../stacks/problems.js";

const foldersMax = 10_000;
const entriesMax = 200_000;

export interface Folder {
  /** From the root, with forward slashes. */
  path: string;
  realPath: string;
  parent?: Folder;
  files: string[];
  folders: string[];
}

/** Ends a walk at once. */
export class LimitPassed extends Error {
  constructor(limit: string) {
    super(`this folder is over the limit of ${limit}, so none of it was read; name the folder that holds only stacks`);
  }
}

/** One bounded pass over a folder of stacks, and what went wrong on the way. */
export class FolderWalk {
  readonly root: string;
  readonly problems: Problem[] = [];
  bytesRead = 0;
  #folders = 0;
  #entries = 0;

  constructor(root: string) {
    this.root = root;
  }

  top(): Folder | undefined {
    return this.#list("", undefined);
  }

  /** Lists a folder, unless it cannot be read or is a link back to one above it. */
  open(parent: Folder, name: string): Folder | undefined {
    return this.#list(posix.join(parent.path, name), parent);
  }

  /** Every file under `folder`, as paths from the root. */
  filesUnder(folder: Folder): string[] {
    const below = folder.folders.flatMap((name) => this.open(folder, name) ?? []);
    return [...folder.files.map((name) => `${folder.path}/${name}`), ...below.flatMap((each) => this.filesUnder(each))];
  }

  /** Records a failure of the file system. Anything else is thrown on. */
  unreadable(path: string, error: unknown): undefined {
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined) throw error;
    const reason = code === "ENOENT" ? "this does not exist, or links to nothing" : `this cannot be read (${code})`;
    this.problems.push(errorIn(path || this.root, `${reason}; check the path and its permissions`));
    return undefined;
  }

  #list(path: string, parent: Folder | undefined): Folder | undefined {
    if (++this.#folders > foldersMax) throw new LimitPassed(`${foldersMax} folders`);
    try {
      const realPath = realpathSync.native(join(this.root, path));
      for (let above = parent; above; above = above.parent) if (above.realPath === realPath) return undefined;
      const entries = readdirSync(realPath, { withFileTypes: true });
      this.#entries += entries.length;
      if (this.#entries > entriesMax) throw new LimitPassed(`${entriesMax} files`);
      const folder: Folder = { path, realPath, parent, files: [], folders: [] };
      for (const entry of entries) {
        if (!isPassedOver(entry.name)) (isFolder(realPath, entry) ? folder.folders : folder.files).push(entry.name);
      }
      return folder;
    } catch (error) {
      return this.unreadable(path, error);
    }
  }
}

function isFolder(parent: string, entry: Dirent): boolean {
  if (!entry.isSymbolicLink()) return entry.isDirectory();
  try {
    return statSync(join(parent, entry.name)).isDirectory();
  } catch {
    // A broken link counts as a file, and is reported if the stack needs it.
    return false;
  }
}
