import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { tenantStackName } from "../events/names.js";
import { bootStack, type Problem } from "../rules/index.js";
import type { StackFiles } from "../stacks/index.js";
import { isPartFolder, roleOf, tenantPath } from "../stacks/layout.js";
import { stackLimits } from "../stacks/limits.js";
import { errorIn, inReadingOrder, warningIn } from "../stacks/problems.js";
import { type Folder, FolderWalk, LimitPassed } from "./folder-walk.js";
import { readStack, readTenantFile } from "./stack-reader.js";

export interface StackFolder {
  root: string;
  stacks: Record<string, StackFiles>;
  problems: Problem[];
}

const opsFolder = "OPS";
const reservedFolders = new Set([opsFolder, "OUTLETS", "DATASETS", "FILES"]);

/** The folder that holds the stacks: `dir`, or the folder named OPS in it. */
export function stacksRoot(dir: string): string {
  return existsSync(join(dir, opsFolder, "/")) ? resolve(dir, opsFolder) : resolve(dir);
}

/**
 * Reads the stacks in `dir`. The problems are those of reading; `lintStacks` finds the rest. After an error the stacks
 * may lack files, so they must not be applied.
 */
export function readStackFolder(dir: string): StackFolder {
  const root = stacksRoot(dir);
  const walk = new FolderWalk(root);
  const stacks = new Map<string, StackFiles>();
  try {
    const top = walk.top();
    if (top) searchTop(walk, top, stacks);
  } catch (error) {
    if (!(error instanceof LimitPassed)) throw error;
    // A big project that holds no stack is no fault; a partial reading of one that does is.
    const report = stacks.size > 0 || walk.bytesRead > 0 ? errorIn : warningIn;
    return { root, stacks: {}, problems: [report(root, error.message)] };
  }
  const problems = inReadingOrder([...walk.problems, ...parentWarnings(stacks)]);
  return { root, stacks: Object.fromEntries(stacks), problems };
}

function searchTop(walk: FolderWalk, top: Folder, stacks: Map<string, StackFiles>): void {
  const isOneStack = top.folders
    .filter(isPartFolder)
    .flatMap((name) => walk.open(top, name) ?? [])
    .some((part) => part.files.some((file) => !["other", "misplaced"].includes(roleOf(`${part.path}/${file}`).kind)));
  if (isOneStack) {
    walk.problems.push(errorIn(walk.root, "this is one stack, not a folder of stacks; name the folder above it"));
    return;
  }
  const tenantText = readTenantFile(walk, top);
  if (tenantText !== undefined) stacks.set(tenantStackName, { [tenantPath]: tenantText });
  searchBelow(walk, top, top.folders, stacks);
}

function searchBelow(walk: FolderWalk, parent: Folder, names: string[], stacks: Map<string, StackFiles>): void {
  for (const name of names) {
    if (name === opsFolder) walk.problems.push(otherRootWarning(join(walk.root, parent.path)));
    if (reservedFolders.has(name) || (parent.path === "_sys" && name !== "boot")) continue;
    const folder = walk.open(parent, name);
    if (!folder) continue;
    const files = folder.path === "_sys" ? {} : readStack(walk, folder);
    if (Object.keys(files).length > 0) stacks.set(folder.path, files);
    if (stacks.size > stackLimits.stacksMax) throw new LimitPassed(`${stackLimits.stacksMax} stacks`);
    if (folder.path === bootStack) continue;
    searchBelow(
      walk,
      folder,
      folder.folders.filter((each) => !isPartFolder(each)),
      stacks,
    );
  }
}

function otherRootWarning(dir: string): Problem {
  const message = `this folder of stacks is not read with the one above; name it, as in: txco apply ${relative(".", dir) || "."}`;
  return warningIn(join(dir, opsFolder), message);
}

/** Run one folder too high, `stacks/release` would quietly become a stack that `stacks` owns. */
function parentWarnings(stacks: Map<string, StackFiles>): Problem[] {
  return [...stacks.keys()].flatMap((name) => {
    const [owner = name] = name.split("/");
    if (owner === "_sys" || stacks.has(owner)) return [];
    const message = `this is read as the stack ${name}; if ${owner} is your folder of stacks, name that folder instead`;
    return [warningIn(name, message)];
  });
}
