import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { StackFolder } from "../../system/stack-folder.js";
import { CliError } from "../io/errors.js";

/** A folder that has no stack yet gets one named OPS. */
export function rootToWriteIn({ root, stacks }: StackFolder): string {
  return Object.keys(stacks).length > 0 || root.endsWith("/OPS") ? root : join(root, "OPS");
}

export function textAt(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** Writes every file or none, and answers the way to put back what was there. */
export function writeFiles(files: ReadonlyMap<string, string>): () => void {
  const undoings: (() => void)[] = [];
  const undo = (): void => {
    for (const step of undoings.toReversed()) step();
  };
  for (const [path, text] of files) {
    try {
      const before = textAt(path);
      const firstNewFolder = mkdirSync(dirname(path), { recursive: true });
      writeFileAtomic.sync(path, text, { fsync: false });
      undoings.push(() =>
        before === undefined ? rmSync(firstNewFolder ?? path, { recursive: true }) : writeFileAtomic.sync(path, before),
      );
    } catch (error) {
      undo();
      throw new CliError("output_failed", `nothing was changed: could not write ${path}: ${(error as Error).message}`);
    }
  }
  return undo;
}
