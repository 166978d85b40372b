import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync } from "node:fs";
import { constants, devNull } from "node:os";
import { isatty } from "node:tty";
import type { Masker } from "../../masking/index.js";
import { findProgram, type ProgramProblem } from "../../sandbox-cli/program.js";
import { spawnExact, VariableError } from "../../system/exact-spawn.js";
import { type Channel, openPipe } from "./output.js";
import { Terminal } from "./terminal.js";

const forwardedSignals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGWINCH"] as const;

export interface ChildOptions {
  argv: string[];
  env: Record<string, string>;
  exactEnv: ReadonlyMap<string, Buffer>;
  masker: Masker;
  /** Called as soon as the program has a pid, which is also that of its session. */
  started?: ((pid: number) => void) | undefined;
}

interface Streams {
  terminal: Terminal | undefined;
  stdout: Channel;
  stderr: Channel;
}

/** Why `program` could not be started, if that can be told without starting it. */
export function checkProgram(program: string): ProgramProblem | undefined {
  const found = findProgram(program, process.env.PATH);
  return typeof found === "string" ? undefined : found;
}

/**
 * Runs a program with its output masked, and answers its exit code, or 128 plus the signal that ended it.
 * If it cannot be started, says why on stderr and answers the launcher's code: 65, 126 or 127.
 */
export async function runChild(options: ChildOptions): Promise<number> {
  for (const value of options.exactEnv.values()) options.masker.add(value);
  const streams = openStreams(options.masker);
  const outcome = await supervise(options, streams).catch((error: unknown) => startFailure(options, error));
  const channels = new Set([streams.stdout, streams.stderr, streams.terminal]);
  const lost = (await Promise.all([...channels].map((channel) => channel?.finish()))).find(Boolean);
  if (typeof outcome !== "number") return report(outcome.message, outcome.exitCode);
  return lost ? report(`the program's output could not be written (${lost.message}).`, outcome || 1) : outcome;
}

function openStreams(masker: Masker): Streams {
  const terminal = [0, 1, 2].some(isatty) ? openTerminal(masker) : undefined;
  const stdout = terminal && isatty(1) ? terminal : openPipe(process.stdout, masker);
  if (terminal && isatty(2)) return { terminal, stdout, stderr: terminal };
  // After `2>&1`, one pipe keeps the two streams in the order they were written.
  const [out, err] = [fstatSync(1), fstatSync(2)];
  const joined = out.ino !== 0 && out.ino === err.ino && out.dev === err.dev;
  return { terminal, stdout, stderr: joined ? stdout : openPipe(process.stderr, masker) };
}

function openTerminal(masker: Masker): Terminal | undefined {
  try {
    return new Terminal(masker);
  } catch (error) {
    const cause = String(error).split("\n", 1)[0];
    console.error(`txco run: the program gets pipes, not a terminal (${cause}). Try \`npm rebuild node-pty\`.`);
    return undefined;
  }
}

async function supervise(options: ChildOptions, streams: Streams): Promise<number> {
  const { terminal } = streams;
  let child: ChildProcess | undefined;
  const forward = (signal: NodeJS.Signals): void => {
    if (signal === "SIGWINCH") terminal?.resize();
    // A controlling terminal tells the program of its new size by itself.
    if (signal !== "SIGWINCH" || !terminal?.hasKeyboard) signalGroup(child?.pid, signal);
  };
  for (const signal of forwardedSignals) process.on(signal, forward);
  try {
    child = start(options, streams);
    const guard = child.pid === undefined ? undefined : killIfOrphaned(child.pid);
    if (child.pid !== undefined) options.started?.(child.pid);
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    guard?.kill("SIGKILL");
    return code ?? 128 + constants.signals[signal];
  } finally {
    for (const signal of forwardedSignals) process.off(signal, forward);
  }
}

/** The program gets its own session, so a signal sent to this process's group reaches it once, not twice. */
function start({ argv, env, exactEnv }: ChildOptions, { terminal, stdout, stderr }: Streams): ChildProcess {
  const stdin = terminal && isatty(0) ? terminal.childEnd : 0;
  const stdio: (number | "ignore")[] = [stdin, stdout.childEnd, stderr.childEnd];
  const nothing = openSync(devNull, "r");
  try {
    if (terminal) {
      while (stdio.length < terminal.master) stdio.push("ignore");
      stdio.push(nothing);
    }
    // With no keys to give it, a prompt on /dev/tty should fail, not wait for ever.
    const controlling = terminal?.hasKeyboard ? terminal.path : undefined;
    return spawnExact({ argv, env, exactEnv, stdio, detached: true, terminal: controlling });
  } finally {
    closeSync(nothing);
  }
}

/** SIGKILL cannot be forwarded. This shell's input ends when this process does, and it then ends the program. */
function killIfOrphaned(group: number): ChildProcess {
  const command = `read -r line; kill -s KILL -- -${group}`;
  const guard = spawn("/bin/sh", ["-c", command], { env: {}, stdio: ["pipe", "ignore", "ignore"], detached: true });
  return guard.on("error", (error) => console.error(`txco run: ${error.message}`));
}

function signalGroup(group: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (group !== undefined) process.kill(-group, signal);
  } catch {
    // The program has just ended, and its exit is on the way.
  }
}

function startFailure({ argv }: ChildOptions, error: unknown): { exitCode: number; message: string } {
  if (error instanceof VariableError) return error;
  const [program = ""] = argv;
  const cause = (error as NodeJS.ErrnoException).code;
  const message = `${JSON.stringify(program)} could not be started (${cause}). Check its #! line or its format.`;
  return checkProgram(program) ?? { exitCode: 126, message };
}

function report(message: string, exitCode: number): number {
  console.error(`txco run: ${message}`);
  return exitCode;
}
