import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ProcessId } from "../events/agents/controls.js";
import { allPids } from "../system/pids.js";
import { errnoOf, LifecycleError } from "./errors.js";

const pollMs = 15;

export interface Process extends ProcessId {
  readonly group: number;
  readonly session: number;
  /** It has ended, and only its parent has yet to notice. */
  readonly zombie: boolean;
}

/** Pids and start times begin again with each boot. */
export function bootId(): string {
  if (process.platform !== "linux")
    throw new LifecycleError("unsupported", "workers run only on Linux, which has /proc");
  return readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim();
}

/** Undefined once the process has gone. */
export function procFile(pid: number, name: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(errnoOf(error) ?? "")) return undefined;
    throw error;
  }
}

function inspect(pid: number): Process | undefined {
  const stat = procFile(pid, "stat");
  if (!stat) return undefined;
  // The program's name comes before these, and may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, , group, session] = fields;
  return { pid, start: Number(fields[19]), group: Number(group), session: Number(session), zombie: state === "Z" };
}

export function identify(pid: number): ProcessId {
  const found = inspect(pid);
  if (found === undefined) throw new LifecycleError("not_started", `the process ${pid} ended as soon as it began`);
  return { pid, start: found.start };
}

/** False for another process that was given the same pid. */
export function isAlive({ pid, start }: ProcessId): boolean {
  const found = inspect(pid);
  return found?.start === start && !found.zombie;
}

/** The live processes that began no earlier than `first`, which is all that can descend from it. */
export function processesSince(first: ProcessId): Process[] {
  return allPids()
    .flatMap((pid) => inspect(pid) ?? [])
    .filter(({ start, zombie }) => start >= first.start && !zombie);
}

export function pidIsReused({ pid, start }: ProcessId): boolean {
  return (inspect(pid)?.start ?? start) !== start;
}

/** A negative target is a process group. */
export function send(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // Whether it has ended is always read from /proc afterwards.
  }
}

export function signal(target: ProcessId, name: NodeJS.Signals): void {
  if (isAlive(target)) send(target.pid, name);
}

/** Answers whether the condition came to hold in time. */
export async function within(waitMs: number, holds: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + waitMs;
  while (!(await holds())) {
    if (performance.now() >= deadline) return false;
    await sleep(pollMs);
  }
  return true;
}

/** How long the kernel gets to act on a KILL. */
export const killWaitMs = 3000;
