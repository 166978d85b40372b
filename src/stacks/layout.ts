import { posix } from "node:path";
import { tenantStackName } from "../events/names.js";

export const sandboxFolder = "SANDBOXES";
const capabilityFolder = "CAPS";
export const sourceFolder = "SOURCES";
export const notebooksPath = "NOTEBOOKS.yaml";
export const accessPath = "ACCESS.yaml";
/** It lies beside the stacks, and in none. */
export const tenantPath = "TENANT.yaml";

/** `TENANT.yaml` is stored as a stack, but users know it by its own name. */
export function shownStack(name: string): string {
  return name === tenantStackName ? tenantPath : name;
}

export type DeclarationKind = "sandbox" | "capability" | "source";

/** What a file is to its stack. A `misplaced` one was surely meant to take effect, and does not. */
export type FileRole =
  | { kind: "rule"; scope: number }
  | { kind: DeclarationKind; name: string }
  | { kind: "notebooks" | "access" }
  | { kind: "misplaced"; reason: string }
  | { kind: "other" };

const ruleEnding = /\.txcl$/i;
const yamlEnding = /\.ya?ml$/i;
const addedEnding = /\.(txcl|ya?ml)\.(txt|rtf)$/i;

/** The scope that a folder such as `0100_TRIAGE` holds. */
function scopeOf(folder: string): number | undefined {
  const digits = /^(\d{1,15})(?:[_-]|$)/.exec(folder)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Whether a folder holds part of the stack above it, and so is not a stack itself. */
export function isPartFolder(folder: string): boolean {
  // Only in capitals, since `sources` is a likely name for a stack or for a folder of data.
  if (folder === sourceFolder) return true;
  return scopeOf(folder) !== undefined || [sandboxFolder, capabilityFolder].includes(folder.toUpperCase());
}

/** Dot files, editors' backups and installed packages are never part of a stack. */
export function isPassedOver(entry: string): boolean {
  return /^\.|^#.*#$|~$/.test(entry) || entry === "node_modules" || entry === "__MACOSX";
}

/** Whether `name` is `proper` but for its case, or a shorter ending. */
export function isSpellingOf(proper: string, name: string): boolean {
  return name.toLowerCase().replace(/\.yml$/, ".yaml") === proper.toLowerCase();
}

export function roleOf(path: string): FileRole {
  const [folder = "", ...below] = path.split("/");
  if ([folder, ...below].some(isPassedOver)) return { kind: "other" };
  if (addedEnding.test(path)) return { kind: "misplaced", reason: `remove ${path.slice(-4)} from its name` };
  if (ruleEnding.test(path)) {
    const scope = below.length > 0 ? scopeOf(folder) : undefined;
    if (scope !== undefined) return { kind: "rule", scope };
    return { kind: "misplaced", reason: "a rule belongs in a scope folder, such as 0100_START" };
  }
  for (const [kind, proper] of [
    ["notebooks", notebooksPath],
    ["access", accessPath],
  ] as const) {
    if (isSpellingOf(proper, path))
      return path === proper ? { kind } : { kind: "misplaced", reason: `name it ${proper}` };
  }
  if (isSpellingOf(tenantPath, path)) return { kind: "misplaced", reason: `${tenantPath} belongs beside the stacks` };
  if (folder === sourceFolder && yamlEnding.test(path)) {
    if (below.length === 1) return { kind: "source", name: below.join().replace(yamlEnding, "") };
    return { kind: "misplaced", reason: `it belongs directly in a folder named ${sourceFolder}` };
  }
  const reserved = folder.toUpperCase();
  if (!yamlEnding.test(path) || (reserved !== sandboxFolder && reserved !== capabilityFolder)) return { kind: "other" };
  if (folder !== reserved || below.length !== 1) {
    return { kind: "misplaced", reason: `it belongs directly in a folder named ${reserved}` };
  }
  return { kind: folder === sandboxFolder ? "sandbox" : "capability", name: below.join().replace(yamlEnding, "") };
}

/** The path of each declaration by its name. A broken file counts, so that its error is not echoed by others. */
export function declaredPaths(files: Readonly<Record<string, string>>, kind: DeclarationKind): Map<string, string> {
  return new Map(
    Object.keys(files).flatMap((path): [string, string][] => {
      const role = roleOf(path);
      return role.kind === kind ? [[role.name, path]] : [];
    }),
  );
}

/** The paths that `include(name)` in a rule may mean, nearest first: beside the rule, then from the stack's top. */
export function includePaths(rulePath: string, name: string): string[] {
  if (posix.isAbsolute(name) || name.includes("\0")) return [];
  const paths = [posix.join(posix.dirname(rulePath), name), posix.normalize(name)];
  // This also drops a path that climbs out with `..`, and keeps a .env file out of the ledger.
  return paths.filter((path) => !path.split("/").some(isPassedOver));
}
