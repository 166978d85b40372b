/** Ends the launcher before the program starts. */
export class LaunchError extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

const usage = "Usage: txco sandbox [--dir FOLDER] NAME... -- PROGRAM [ARGUMENT...]";

export const help = `${usage}

Open each named sandbox with this command's run grant, then become PROGRAM.
PROGRAM gets the sandboxes' variables and none of the grant's, so it can open no more.
If a sandbox has files, this stays as PROGRAM's parent, and they last until it ends.

Options:
  --dir FOLDER  where the files' relative paths start (default: the working directory)

Example:
  "$TXCO_BIN" sandbox github -- git push origin main

Exit codes before PROGRAM starts:
  2    bad usage, which includes sandboxes whose variables or files clash
  65   a secret cannot go in a variable, as when it has a NUL byte
  69   no decision: the chassis is unreachable or unavailable
  73   a file cannot be made, as when its path is taken
  77   refused
  126  PROGRAM is there but does not run
  127  there is no such PROGRAM
`;

export interface CommandLine {
  sandboxes: string[];
  dir: string | undefined;
  program: string;
}

export function parseCommandLine(args: string[]): CommandLine | "help" {
  const separator = args.indexOf("--");
  const sandboxes = args.slice(0, separator === -1 ? undefined : separator);
  if (sandboxes.includes("--help") || sandboxes.includes("-h")) return "help";
  if (separator === -1) throw usageError("put -- between the sandboxes and the program");
  const dir = takeDir(sandboxes);
  if (sandboxes.length === 0) throw usageError("name at least one sandbox before --");
  const misnamed = sandboxes.find((name) => !/^[a-z][a-z0-9_-]{0,63}$/.test(name));
  if (misnamed !== undefined) {
    const expected = "lowercase letters, digits, _ and -, with a space between two names";
    throw usageError(`${JSON.stringify(misnamed)} is not a sandbox name: use ${expected}`);
  }
  const program = args[separator + 1];
  if (!program) throw usageError("name a program after --");
  return { sandboxes, dir, program };
}

/** Removes `--dir` and its folder from `words`. */
function takeDir(words: string[]): string | undefined {
  const at = words.findIndex((word) => /^--dir(=|$)/.test(word));
  if (at === -1) return undefined;
  const dir = words[at] === "--dir" ? words.splice(at, 2)[1] : words.splice(at, 1)[0]?.slice("--dir=".length);
  if (!dir) throw usageError("name a folder after --dir");
  if (!process.getBuiltinModule("node:fs").existsSync(`${dir}/.`))
    throw usageError(`--dir: ${JSON.stringify(dir)} is not a folder`);
  return dir;
}

function usageError(cause: string): LaunchError {
  return new LaunchError(2, `${cause}\n${usage}`);
}
