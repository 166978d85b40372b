import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import type { Masker } from "../../masking/index.js";
import { type ExactSpawnOptions, spawnExact } from "../../system/exact-spawn.js";
import { WorkspaceError } from "./errors.js";

const streamBytesMax = 1024 * 1024;
/** How long output may go on arriving, from what the command left behind, once it has exited. */
const lingerMsMax = 1000;

export interface Command extends Pick<ExactSpawnOptions, "argv" | "env" | "exactEnv" | "cwd"> {
  readonly stdin: string;
}

export type CommandResult = {
  exit: number;
  stdout: string;
  stdout_truncated: boolean;
  stderr: string;
  stderr_truncated: boolean;
};

/** Runs a command in a process group that does not outlive it. Undefined if `signal` cut it short. */
export async function runProcess(
  command: Command,
  masker: Masker,
  signal: AbortSignal,
): Promise<CommandResult | undefined> {
  if (signal.aborted) return undefined;
  const child = await start(command);
  const [stdout, stderr] = [capture(child.stdout, masker), capture(child.stderr, masker)];
  // A command need not read its input.
  child.stdin?.on("error", () => {}).end(command.stdin);
  const kill = (): void => killGroup(child);
  signal.addEventListener("abort", kill);
  if (signal.aborted) kill();

  const closed = once(child, "close");
  const [code] = await once(child, "exit");
  signal.removeEventListener("abort", kill);
  const cutShort = signal.aborted;
  // The pipes are read once more after the wait, in case this process was too busy to do so during it.
  const linger = setTimeout(() => setImmediate(() => closePipes(child)), cutShort ? 0 : lingerMsMax);
  await closed;
  clearTimeout(linger);
  kill();
  if (cutShort) return undefined;

  const [out, err] = [stdout(), stderr()];
  return {
    exit: code ?? -1,
    stdout: out.text,
    stdout_truncated: out.truncated,
    stderr: err.text,
    stderr_truncated: err.truncated,
  };
}

async function start(command: Command): Promise<ChildProcess> {
  try {
    const child = spawnExact({ ...command, stdio: "pipe", detached: true });
    await once(child, "spawn");
    return child;
  } catch (error) {
    const { errno, code } = error as NodeJS.ErrnoException;
    throw errno === undefined ? error : new WorkspaceError("start_failed", `the program could not start (${code})`);
  }
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing is left of the group.
  }
}

function closePipes(child: ChildProcess): void {
  for (const pipe of child.stdio) pipe?.destroy();
}

/** Masks before it counts, so that the cut cannot fall inside a value. Past the limit it only drains. */
function capture(source: Readable | null, masker: Masker): () => { text: string; truncated: boolean } {
  const masking = masker.stream();
  const parts: Buffer[] = [];
  let length = 0;
  source?.on("data", (chunk: Buffer) => {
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
