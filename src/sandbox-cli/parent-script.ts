import { LaunchError } from "./command-line.js";
import { createInMemory } from "./memory.js";
import type { Opening } from "./opening.js";
import { quote } from "./shell.js";

/** The hidden command of `txco` that holds an opening's files while its program runs. */
export const parentCommand = "sandbox-parent";

function inBase64(values: ReadonlyMap<string, Buffer>): Record<string, string> {
  return Object.fromEntries([...values].map(([name, value]) => [name, value.toString("base64")]));
}

/**
 * A script for bin/txco, whose arguments are the program's command: it has the shell go on as `parentCommand`. The
 * opening travels in a memory file that has lost its name, so it is in no argument or variable, and no kill leaves it.
 */
export function parentScript({ env, files }: Opening, dir: string, shell: number): Buffer {
  const { existsSync } = process.getBuiltinModule("node:fs");
  const descriptor = [9, 8, 7, 6, 5, 4, 3].find((each) => !existsSync(`/proc/${shell}/fd/${each}`));
  if (descriptor === undefined) throw new LaunchError(73, "files need one of the descriptors 3 to 9. Close one.");
  const path = emptyFile();
  const lines = [
    `exec ${descriptor}<>${path}`,
    `command -p rm ${path} || exit 73`,
    `printf %s ${quote(JSON.stringify({ ok: true, env: inBase64(env), files: inBase64(files) }))} >&${descriptor} || exit 73`,
    `set -- ${parentCommand} --opening ${descriptor} ${quote(`--dir=${dir}`)} -- "$@"`,
    "TXCO__SCRIPT=\n",
  ];
  return Buffer.from(lines.join("\n"));
}

function emptyFile(): string {
  try {
    return createInMemory().path;
  } catch (error) {
    throw new LaunchError(73, `files need Linux's /dev/shm (${(error as NodeJS.ErrnoException).code}).`);
  }
}
