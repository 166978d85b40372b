import { homedir } from "node:os";
import { resolve } from "node:path";
import { clashingPath } from "../../events/names.js";
import type { RunGrantView } from "../../features/grants/run-grant-view.js";
import type { Opening } from "../../sandbox-cli/opening.js";
import { FileError } from "../../system/memory-file.js";
import { type Bases, checkPlaces, placeFiles } from "../../system/placed-files.js";
import { CliError } from "../io/errors.js";
import type { ChildOptions } from "./child.js";

function withBases<Result>(dir: string | undefined, place: (bases: Bases) => Result): Result {
  try {
    return place({ dir: resolve(dir ?? "."), home: homedir() });
  } catch (error) {
    throw error instanceof FileError ? new CliError(error.code, error.message, error.exitCode) : error;
  }
}

/** Fails as making these sandboxes' files would, before anything is released. */
export function checkFiles({ files = {} }: RunGrantView, sandboxes: readonly string[], dir: string | undefined): void {
  const paths = Object.entries(files).flatMap(([sandbox, own]) => (sandboxes.includes(sandbox) ? own : []));
  // Paths that clash are the chassis's to refuse.
  if (paths.length > 0 && clashingPath(paths) === undefined) withBases(dir, (bases) => checkPlaces(paths, bases));
}

/** Calls `work` with an opening's variables, and keeps its files until that has ended. */
export async function withFiles<Result>(
  { env, files }: Opening,
  dir: string | undefined,
  work: (exactEnv: ChildOptions["exactEnv"]) => Promise<Result>,
): Promise<Result> {
  if (files.size === 0) return work(env);
  const placed = withBases(dir, (bases) => placeFiles(files, bases));
  try {
    return await work(new Map([...env, ...placed.variables]));
  } finally {
    placed.remove();
  }
}
