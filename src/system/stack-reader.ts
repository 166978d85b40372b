import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { compileRule } from "../rules/index.js";
import type { StackFiles } from "../stacks/index.js";
import { includePaths, isPartFolder, isSpellingOf, roleOf, tenantPath } from "../stacks/layout.js";
import { fileTooLarge, stackLimits } from "../stacks/limits.js";
import { errorIn, warningIn } from "../stacks/problems.js";
import { type Folder, type FolderWalk, LimitPassed } from "./folder-walk.js";

/** Reads one stack's rules and declarations, and the files that its rules include. */
export function readStack(walk: FolderWalk, stack: Folder): StackFiles {
  const parts = stack.folders.filter(isPartFolder).flatMap((name) => walk.open(stack, name) ?? []);
  const inParts = parts.flatMap((part) => walk.filesUnder(part)).map((path) => path.slice(stack.path.length + 1));
  const texts = new Map<string, string | undefined>();
  const read = (path: string, within: string[]): string | undefined => {
    if (!texts.has(path)) texts.set(path, readText(walk, `${stack.path}/${path}`, within));
    return texts.get(path);
  };
  const include = (rule: string, name: string): string | undefined => {
    const path = includePaths(rule, name).find((each) => existsSync(join(stack.realPath, each)));
    return path === undefined ? undefined : read(path, [stack.realPath]);
  };

  const paths = [...stack.files, ...inParts];
  for (const path of paths) {
    const { kind } = roleOf(path);
    if (kind === "other" || kind === "misplaced") continue;
    // Stacks may share a sandbox or a rule through a link.
    const text = read(path, [stack.realPath, topOf(stack).realPath]);
    if (kind === "rule" && text !== undefined && /include/i.test(text)) {
      compileRule(path, text, (name) => include(path, name));
    }
  }
  for (const path of paths) {
    const role = roleOf(path);
    if (role.kind !== "misplaced" || texts.has(path)) continue;
    walk.problems.push(warningIn(`${stack.path}/${path}`, `this file is passed over; ${role.reason}`));
  }
  return Object.fromEntries([...texts].filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** The text of `TENANT.yaml`, if the folder of stacks has one. */
export function readTenantFile(walk: FolderWalk, top: Folder): string | undefined {
  for (const name of top.files.filter((each) => each !== tenantPath && isSpellingOf(tenantPath, each))) {
    walk.problems.push(warningIn(name, `this file is passed over; name it ${tenantPath}`));
  }
  return top.files.includes(tenantPath) ? readText(walk, tenantPath, [top.realPath]) : undefined;
}

function topOf(folder: Folder): Folder {
  return folder.parent ? topOf(folder.parent) : folder;
}

/** The file's text, if it really lies in one of the folders `within`. Otherwise the walk gains a problem. */
function readText(walk: FolderWalk, path: string, within: string[]): string | undefined {
  const refuse = (message: string): undefined => {
    walk.problems.push(errorIn(path, message));
    return undefined;
  };
  try {
    const realPath = realpathSync.native(join(walk.root, path));
    const isInside = (folder: string): boolean => !relative(folder, realPath).split(sep).includes("..");
    if (!within.some(isInside)) return refuse("this is a link to a file outside the stack; copy the file in");
    const stats = statSync(realPath);
    if (!stats.isFile()) return refuse("this is not a regular file; replace it with one");
    if (stats.size > stackLimits.fileBytesMax) return refuse(fileTooLarge);
    walk.bytesRead += stats.size;
    if (walk.bytesRead > stackLimits.totalBytesMax) throw new LimitPassed(`${stackLimits.totalBytesMax} bytes`);
    const bytes = readFileSync(realPath);
    if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString();
    return refuse("this is not UTF-8 text, or holds a NUL; save the file as UTF-8");
  } catch (error) {
    return walk.unreadable(path, error);
  }
}
