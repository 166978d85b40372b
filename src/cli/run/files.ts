import { homedir } from "node:os";
import { resolve } from "node:path";
import type { RunGrantView } from "../../features/grants/run-grant-view.js";
import type { Opening } from "../../sandbox-cli/opening.js";
import { FileError } from "../../system/memory-file.js";
import type { Bases, Replaceable } from "../../system/placed-files.js";
import { CliError } from "../io/errors.js";
import type { Isolation } from "../isolation/isolation.js";
import type { ChildOptions } from "./child.js";

/** Where the files go: `--dir`, and the isolation if there is one. */
export interface FilePlace {
  readonly dir?: string | undefined;
  readonly isolation?: Isolation | undefined;
  readonly replaceable?: Replaceable | undefined;
}

function withBases<Result>({ dir = ".", isolation }: FilePlace, place: (bases: Bases) => Result): Result {
  try {
    return place(isolation?.bases(dir) ?? { dir: resolve(dir), home: homedir() });
  } catch (error) {
    throw error instanceof FileError ? new CliError(error.code, error.message, error.exitCode) : error;
  }
}

/** Fails as making these sandboxes' files would, before anything is released. */
export async function checkFiles(
  { files = {} }: RunGrantView,
  sandboxes: readonly string[],
  where: FilePlace,
): Promise<void> {
  const paths = Object.entries(files).flatMap(([sandbox, own]) => (sandboxes.includes(sandbox) ? own : []));
  if (paths.length === 0) return;
  // Most programs get no files, and start sooner without these.
  const { clashingPath } = await import("../../events/names.js");
  const { checkPlaces } = await import("../../system/placed-files.js");
  // Paths that clash are the chassis's to refuse.
  if (clashingPath(paths) === undefined) withBases(where, (bases) => checkPlaces(paths, bases));
}

export type ReplaceFile = (path: string, bytes: Buffer) => void;

/** Calls `work` with an opening's variables, and keeps its files until that has ended. */
export async function withFiles<Result>(
  { env, files }: Opening,
  where: FilePlace,
  work: (exactEnv: ChildOptions["exactEnv"], replace: ReplaceFile) => Promise<Result>,
): Promise<Result> {
  if (files.size === 0) return work(env, () => {});
  const { placeFiles } = await import("../../system/placed-files.js");
  const placed = withBases(where, (bases) => placeFiles(files, bases, where.replaceable));
  where.isolation?.provisions.write(placed.inside);
  try {
    return await work(new Map([...env, ...placed.variables]), (path, bytes) => {
      const inside = placed.replace(path, bytes);
      where.isolation?.provisions.write(inside);
    });
  } finally {
    placed.remove();
  }
}
