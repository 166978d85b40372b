import { isUtf8 } from "node:buffer";
import { type ChildProcess, execFileSync, type StdioOptions, spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { findProgram } from "../sandbox-cli/program.js";
import { checkVariable, execScript, quote, VariableError } from "../sandbox-cli/shell.js";

export { checkVariable, findProgram, VariableError };

/** Linux's limit on one argument or variable. Every system takes at least this much in all. */
const stringBytesMax = 128 * 1024;
/** The closing NUL and the pointer, which the system counts for each string. */
const stringOverheadBytes = 9;
/** Room for the program's path and the variables that a shell adds. */
const headroomBytes = 8192;

export interface ExactSpawnOptions {
  argv: string[];
  env: Record<string, string>;
  /** These win over `env`. */
  exactEnv: ReadonlyMap<string, Buffer>;
  cwd?: string;
  stdio: StdioOptions;
  detached?: boolean;
  /** The path of a terminal for a detached program to take as its controlling one. */
  terminal?: string;
}

/**
 * Starts a program whose variables hold exactly the given bytes; the child's pid is the program's. Throws a
 * `VariableError` if they cannot. A program that cannot be started is an `error` event, as with `spawn`.
 */
export function spawnExact(options: ExactSpawnOptions): ChildProcess {
  const { argv, exactEnv, cwd, stdio, detached, terminal } = options;
  const [program = "", ...args] = argv;
  for (const [name, value] of exactEnv) checkVariable(name, value);
  const env = { ...options.env, ...Object.fromEntries([...exactEnv].map(([name, value]) => [name, value.toString()])) };
  checkSize(options, env);

  if (terminal !== undefined || ![...exactEnv.values()].every(isUtf8)) {
    const path = findProgram(program, env.PATH, cwd);
    if (typeof path === "string") return spawnThroughShell(options, execScript(exactEnv, program, path));
    // `spawn` reports this in its usual way. It gets no value, since it would alter one.
    return spawn(program, args, { env: env.PATH === undefined ? {} : { PATH: env.PATH }, cwd, stdio, detached });
  }
  return spawn(program, args, { env, cwd, stdio, detached });
}

/** Node's `spawn` carries only UTF-8, so a shell reads the variables from a descriptor and becomes the program. */
function spawnThroughShell(
  { argv, env, cwd, stdio, detached, terminal }: ExactSpawnOptions,
  script: Buffer,
): ChildProcess {
  const descriptors = Array.isArray(stdio) ? [...stdio] : [stdio, stdio, stdio];
  let free = 3;
  while ((descriptors[free] ?? "ignore") !== "ignore") free++;
  descriptors[free] = "pipe";
  const added = ["PWD", "OLDPWD", "SHLVL"].filter((name) => !(name in env));
  const command = [
    "{ set +xva; } 2>/dev/null",
    // A session's leader takes the first terminal that it opens as its controlling one.
    ...(terminal === undefined ? [] : [`: <>${quote(terminal)}`]),
    `unset TXCO__SCRIPT ${added.join(" ")}`,
    `TXCO__SCRIPT=$(command -p cat <&${free}) || exit 126`,
    `exec ${free}<&-`,
    'eval "$TXCO__SCRIPT"',
    "exit 126",
  ].join("\n");
  const child = spawn("/bin/sh", ["-c", command, "txco", ...argv], {
    env,
    cwd,
    detached,
    stdio: Array.from(descriptors),
  });
  // A shell that dies before it has read the script is reported by its exit.
  (child.stdio?.[free] as Writable | undefined)?.on("error", () => {}).end(script);
  return child;
}

function checkSize({ argv, exactEnv }: ExactSpawnOptions, env: Record<string, string>): void {
  let total = headroomBytes;
  const count = (what: string, bytes: number): void => {
    total += bytes + stringOverheadBytes;
    if (bytes < stringBytesMax) return;
    throw new VariableError("too_large", `${what} is over ${stringBytesMax} bytes. Pass it in a file or on stdin.`);
  };
  for (const argument of argv) count("An argument", Buffer.byteLength(argument));
  for (const [name, text] of Object.entries(env)) {
    if (text.includes("\0")) throw new VariableError("nul", `${name} holds a NUL byte, which no variable can.`);
    count(name, Buffer.byteLength(`${name}=`) + (exactEnv.get(name)?.length ?? Buffer.byteLength(text)));
  }
  if (total <= stringBytesMax) return;
  const limit = systemBytesMax();
  if (total > limit) {
    const message = `The variables and arguments take ${total} bytes, and this system allows ${limit}. Open fewer sandboxes at once.`;
    throw new VariableError("too_large", message);
  }
}

let knownSystemBytesMax: number | undefined;

function systemBytesMax(): number {
  knownSystemBytesMax ??= Number(execFileSync("/bin/sh", ["-c", "command -p getconf ARG_MAX"], { encoding: "utf8" }));
  return knownSystemBytesMax;
}
