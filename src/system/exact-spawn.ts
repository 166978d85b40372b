import { isUtf8 } from "node:buffer";
import { type ChildProcess, execFileSync, type StdioOptions, spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { exactBytes, isUtf8Text } from "../sandbox-cli/exact-text.js";
import { keepingPreload } from "../sandbox-cli/preload.js";
import { findProgram } from "../sandbox-cli/program.js";
import {
  argumentsScript,
  checkVariable,
  execScript,
  shellAdded,
  shellLoses,
  VariableError,
} from "../sandbox-cli/shell.js";

export { checkVariable, findProgram, keepingPreload, VariableError };

/** Linux's limit on one argument or variable. Every system takes at least this much in all. */
const stringBytesMax = 128 * 1024;
/** The closing NUL and the pointer, which the system counts for each string. */
const stringOverheadBytes = 9;
/** Room for the program's path and the variables that a shell adds. */
const headroomBytes = 8192;

/** The descriptors above stderr that every shell can name. */
const shellDescriptors = [3, 4, 5, 6, 7, 8, 9];

export interface ExactSpawnOptions {
  /** These two may be exact text. */
  argv: string[];
  env: Record<string, string>;
  /** These win over `env`. */
  exactEnv: ReadonlyMap<string, Buffer>;
  cwd?: string;
  stdio: StdioOptions;
  detached?: boolean;
  /** Shell commands to run in the program's process before it starts. */
  prelude?: readonly string[];
  /** A command that runs the rest of its arguments. It is then the child, and the program is its own. */
  under?: readonly string[];
}

/** Those of a child's descriptors that are not in use, and that a shell can name. */
export function freeDescriptors(stdio: readonly unknown[]): number[] {
  return shellDescriptors.filter((descriptor) => (stdio[descriptor] ?? "ignore") === "ignore");
}

/**
 * Starts a program whose variables and arguments hold exactly the given bytes; the child's pid is the program's.
 * Throws a `VariableError` if they cannot. A program that cannot be started is an `error` event, as with `spawn`.
 */
export function spawnExact(options: ExactSpawnOptions): ChildProcess {
  const { argv, exactEnv, cwd, stdio, detached, prelude = [], under = [] } = options;
  const [program = "", ...args] = argv;
  for (const [name, value] of exactEnv) checkVariable(name, value);
  const env = { ...options.env, ...Object.fromEntries([...exactEnv].map(([name, value]) => [name, value.toString()])) };
  checkSize(options, env);

  const allUtf8 = [...exactEnv.values()].every(isUtf8) && [...argv, ...Object.entries(env).flat()].every(isUtf8Text);
  if (allUtf8 && prelude.length + under.length === 0) return spawn(program, args, { env, cwd, stdio, detached });

  const path = findProgram(program, env.PATH, cwd);
  if (typeof path === "string") return spawnThroughShell(options, path);
  // `spawn` reports this in its usual way. It gets no value, since it would alter one.
  return spawn(program, args, { env: env.PATH === undefined ? {} : { PATH: env.PATH }, cwd, stdio, detached });
}

/** Node's `spawn` carries only UTF-8 and sets little up, so a shell runs a script and becomes the program. */
function spawnThroughShell(options: ExactSpawnOptions, path: string): ChildProcess {
  const { argv, exactEnv, cwd, stdio, detached, prelude = [], under = [] } = options;
  const variables = Object.entries(options.env);
  const lost = variables.filter(([name, value]) => shellLoses(name) || !isUtf8Text(value));
  const script = Buffer.concat([argumentsScript(argv), execScript(exactEnv, { name: argv[0] ?? "", path }, lost)]);

  const descriptors = Array.isArray(stdio) ? [...stdio] : [stdio, stdio, stdio];
  const [free] = freeDescriptors(descriptors);
  const delivery = free === undefined ? inVariables(script) : onDescriptor(free);
  if (free !== undefined) descriptors[free] = "pipe";
  const added = [...shellAdded(Object.keys(options.env)), ...("SHLVL" in options.env ? [] : ["SHLVL"])];
  const command = [
    "{ set +xva; } 2>/dev/null",
    ...prelude,
    `unset TXCO__SCRIPT ${added.join(" ")}`,
    delivery.command,
    "trap 'exit 126' EXIT",
    'eval "$TXCO__SCRIPT"',
  ].join("\n");
  const [shell = "", ...args] = [...under, "/bin/sh", "-c", command, "txco"];
  const env = { ...Object.fromEntries(variables.filter(([name]) => isUtf8Text(name))), ...delivery.env };
  const child = spawn(shell, args, { env, cwd, detached, stdio: Array.from(descriptors) });
  // A shell that dies before it has read the script is reported by its exit.
  if (free !== undefined) (child.stdio?.[free] as Writable | undefined)?.on("error", () => {}).end(script);
  return child;
}

/** How the script reaches the shell's `TXCO__SCRIPT`. It holds secrets, so it is never an argument. */
interface Delivery {
  command: string;
  env?: Record<string, string>;
}

function onDescriptor(descriptor: number): Delivery {
  return { command: `TXCO__SCRIPT=$(command -p cat <&${descriptor}) || exit 126\nexec ${descriptor}<&-` };
}

function inVariables(script: Buffer): Delivery {
  const parts = script.toString("base64").match(/.{1,65536}/g) ?? [];
  const env = Object.fromEntries(parts.map((part, index) => [`TXCO__PART${index}`, part]));
  const names = Object.keys(env);
  const decoded = `printf %s "$${names.join("$")}" | command -p base64 -d`;
  return { env, command: `TXCO__SCRIPT=$(${decoded}) || exit 126\nunset ${names.join(" ")}` };
}

function checkSize({ argv, exactEnv }: ExactSpawnOptions, env: Record<string, string>): void {
  let total = headroomBytes;
  const count = (what: string, bytes: number): void => {
    total += bytes + stringOverheadBytes;
    if (bytes < stringBytesMax) return;
    throw new VariableError("too_large", `${what} is over ${stringBytesMax} bytes. Pass it in a file or on stdin.`);
  };
  for (const argument of argv) count("An argument", exactBytes(argument).length);
  for (const [name, text] of Object.entries(env)) {
    if (text.includes("\0")) throw new VariableError("nul", `${name} holds a NUL byte, which no variable can.`);
    count(name, Buffer.byteLength(`${name}=`) + (exactEnv.get(name) ?? exactBytes(text)).length);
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
