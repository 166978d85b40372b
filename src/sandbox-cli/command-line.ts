import { parseDuration } from "./durations.js";

/** Ends the launcher before the program starts. */
export class LaunchError extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

const usage = "Usage: txco sandbox [--dir FOLDER] [--wait DURATION] [--reason TEXT] NAME... -- PROGRAM [ARGUMENT...]";

export const help = `${usage}

Open each named sandbox with this command's run grant, then become PROGRAM.
PROGRAM gets the sandboxes' variables and none of the grant's, so it can open no more.
If a sandbox has files, this stays as PROGRAM's parent, and they last until it ends.

Options:
  --dir FOLDER     where the files' relative paths start (default: the working directory)
  --wait DURATION  if people must approve the opening, wait this long for them, such as 30m
  --reason TEXT    why you ask, for the approvers

Example:
  "$TXCO_BIN" sandbox github -- git push origin main

Exit codes before PROGRAM starts:
  2    bad usage, which includes sandboxes whose variables or files clash
  65   a secret cannot go in a variable, as when it has a NUL byte
  69   no decision: the chassis is unreachable or unavailable
  73   a file cannot be made, as when its path is taken
  75   an approval is still pending, or has expired
  77   refused, or its approval was denied or cancelled
  126  PROGRAM is there but does not run
  127  there is no such PROGRAM
`;

export interface CommandLine {
  sandboxes: string[];
  dir: string | undefined;
  waitSeconds: number;
  reason: string | undefined;
  program: string;
}

export function parseCommandLine(args: string[]): CommandLine | "help" {
  const separator = args.indexOf("--");
  const sandboxes = args.slice(0, separator === -1 ? undefined : separator);
  if (sandboxes.includes("--help") || sandboxes.includes("-h")) return "help";
  if (separator === -1) throw usageError("put -- between the sandboxes and the program");
  const reason = takeOption(sandboxes, "--reason", "say why");
  const [dir, waitSeconds] = [takeDir(sandboxes), takeWait(sandboxes)];
  if (sandboxes.length === 0) throw usageError("name at least one sandbox before --");
  const misnamed = sandboxes.find((name) => !/^[a-z][a-z0-9_-]{0,63}$/.test(name));
  if (misnamed !== undefined) {
    const expected = "lowercase letters, digits, _ and -, with a space between two names";
    throw usageError(`${JSON.stringify(misnamed)} is not a sandbox name: use ${expected}`);
  }
  const program = args[separator + 1];
  if (!program) throw usageError("name a program after --");
  return { sandboxes, dir, waitSeconds, reason, program };
}

/** Removes an option and its value from `words`. */
function takeOption(words: string[], option: string, ifEmpty: string): string | undefined {
  const at = words.findIndex((word) => word === option || word.startsWith(`${option}=`));
  if (at === -1) return undefined;
  const value = words[at] === option ? words.splice(at, 2)[1] : words.splice(at, 1)[0]?.slice(option.length + 1);
  if (!value) throw usageError(`${ifEmpty} after ${option}`);
  return value;
}

function takeWait(words: string[]): number {
  const text = takeOption(words, "--wait", "give a duration") ?? "0";
  const ms = parseDuration(text) ?? parseDuration(`${text}s`);
  if (ms === undefined) throw usageError("--wait: must be a duration, such as 30s, 10m or 12h");
  return ms / 1000;
}

function takeDir(words: string[]): string | undefined {
  const dir = takeOption(words, "--dir", "name a folder");
  if (dir === undefined) return undefined;
  if (!process.getBuiltinModule("node:fs").existsSync(`${dir}/.`))
    throw usageError(`--dir: ${JSON.stringify(dir)} is not a folder`);
  return dir;
}

function usageError(cause: string): LaunchError {
  return new LaunchError(2, `${cause}\n${usage}`);
}
