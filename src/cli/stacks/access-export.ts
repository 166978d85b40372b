import { join, relative } from "node:path";
import { shownPath } from "../../stacks/index.js";
import { stacksRoot } from "../../system/stack-folder.js";
import { commandLine } from "../io/command-line.js";
import { CliError } from "../io/errors.js";
import { printLine } from "../io/output.js";
import type { Session } from "../session.js";
import { textAt, writeFiles } from "./stack-writer.js";

/** By each file's path in the folder of stacks. */
function byPath(root: string, stacks: Record<string, Record<string, string>>): Map<string, string> {
  const files = Object.entries(stacks).flatMap(([stack, texts]) =>
    Object.entries(texts).map(([path, text]) => [shownPath(`${stack}/${path}`), text] as const),
  );
  if (files.some(([path]) => path.split("/").includes("..")))
    throw new CliError("invalid_stack", "the chassis named a file outside the folder; nothing was written");
  return new Map(files.map(([path, text]) => [relative(".", join(root, path)), text]));
}

/** Writes what the folder lacks. It replaces a file only if that is the one in effect, so no edit is lost. */
export async function exportAccess(session: Session, dir: string): Promise<void> {
  const { stacks, declared, left_out } = await session.client.call("access/export", {});
  const root = stacksRoot(dir);
  const [applied, extended] = [byPath(root, stacks), byPath(root, declared)];
  const wanted = [...new Map([...applied, ...extended])].filter(([path, text]) => textAt(path) !== text);
  const differing = wanted
    .map(([path]) => path)
    .filter((path) => ![undefined, applied.get(path)].includes(textAt(path)));
  const blocking = differing.filter((path) => extended.has(path));
  if (blocking.length > 0) {
    const cure = "apply it first, or export to an empty folder";
    throw new CliError("conflict", `nothing was written: ${blocking.join(", ")} is not what is in effect; ${cure}`);
  }
  const files = new Map(wanted.filter(([path]) => !differing.includes(path)));
  writeFiles(files);

  if (session.json) return session.record({ written: [...files.keys()], kept: differing, left_out });
  const lines = [
    ...[...files.keys()].map((path) => `Wrote ${path}.`),
    ...differing.map((path) => `Kept ${path}, which differs from the file in effect.`),
    ...left_out.map(({ principal, secret, why }) => `Left out ${principal ?? secret}: ${why}.`),
    applied.size + extended.size === 0
      ? "There is nothing to export. Start a stack with: txco init"
      : `See that it changes nothing, then apply it: ${commandLine(session, ["plan", dir])}`,
  ];
  for (const line of lines) await printLine(line);
}
