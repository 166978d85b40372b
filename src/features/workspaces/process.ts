import type { ChildProcess, ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import type { Masker } from "../../masking/index.js";
import { type ExactSpawnOptions, spawnExact } from "../../system/exact-spawn.js";
import { WorkspaceError } from "./errors.js";

const streamBytesMax = 1024 * 1024;
/** How long output may go on arriving, from what the command left behind, once it has exited. */
const lingerMsMax = 1000;

export interface Command extends Pick<ExactSpawnOptions, "argv" | "env" | "exactEnv"> {
  readonly cwd: string;
  readonly stdin: string;
}

/** A command that is running. */
export interface Started {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Its status, or -1 after a signal. */
  readonly exited: Promise<number>;
  /** Ends it, with what it started. */
  kill(): void;
}

export type CommandResult = {
  exit: number;
  stdout: string;
  stdout_truncated: boolean;
  stderr: string;
  stderr_truncated: boolean;
};

/** Runs a command, and ends what it leaves behind. Undefined if `signal` cut it short. */
export async function runProcess(
  command: Command,
  masker: Masker,
  signal: AbortSignal,
  start: (command: Command) => Promise<Started> = startInGroup,
): Promise<CommandResult | undefined> {
  if (signal.aborted) return undefined;
  const child = await start(command).catch(startFailed);
  const { kill } = child;
  const pipes = [child.stdout, child.stderr];
  const [stdout, stderr] = [capture(child.stdout, masker), capture(child.stderr, masker)];
  // A command need not read its input.
  child.stdin.on("error", () => {}).end(command.stdin);
  signal.addEventListener("abort", kill);
  if (signal.aborted) kill();

  const closed = Promise.allSettled(pipes.map((pipe) => finished(pipe, { writable: false })));
  const exit = await child.exited;
  signal.removeEventListener("abort", kill);
  const cutShort = signal.aborted;
  const closePipes = (): void => {
    for (const pipe of [child.stdin, ...pipes]) pipe.destroy();
  };
  // The pipes are read once more after the wait, in case this process was too busy to do so during it.
  const linger = setTimeout(() => setImmediate(closePipes), cutShort ? 0 : lingerMsMax);
  await closed;
  clearTimeout(linger);
  closePipes();
  kill();
  if (cutShort) return undefined;

  const [out, err] = [stdout(), stderr()];
  return {
    exit,
    stdout: out.text,
    stdout_truncated: out.truncated,
    stderr: err.text,
    stderr_truncated: err.truncated,
  };
}

async function startInGroup(command: Command): Promise<Started> {
  const child = spawnExact({ ...command, stdio: "pipe", detached: true }) as ChildProcessWithoutNullStreams;
  await once(child, "spawn");
  const { stdin, stdout, stderr } = child;
  return {
    stdin,
    stdout,
    stderr,
    exited: once(child, "exit").then(([code]) => code ?? -1),
    kill: () => killGroup(child),
  };
}

function startFailed(error: NodeJS.ErrnoException): never {
  const ofSystem = /^E[A-Z0-9]+$/.test(error.code ?? "");
  throw ofSystem ? new WorkspaceError("start_failed", `the program could not start (${error.code})`) : error;
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing is left of the group.
  }
}

/** Masks before it counts, so that the cut cannot fall inside a value. Past the limit it only drains. */
function capture(source: Readable, masker: Masker): () => { text: string; truncated: boolean } {
  const masking = masker.stream();
  const parts: Buffer[] = [];
  let length = 0;
  source.on("data", (chunk: Buffer) => {
    if (length > streamBytesMax) return;
    const part = masking.write(chunk);
    parts.push(part);
    length += part.length;
  });
  return () => {
    const all = Buffer.concat([...parts, masking.end()]);
    if (all.length <= streamBytesMax) return { text: all.toString(), truncated: false };
    // The decoder holds back a character that the cut has split.
    return { text: new StringDecoder().write(all.subarray(0, streamBytesMax)), truncated: true };
  };
}
