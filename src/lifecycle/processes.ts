import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ProcessId } from "../events/controls.js";
import { errnoOf, LifecycleError } from "./errors.js";

const pollMs = 15;

interface Process extends ProcessId {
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
    if (["ENOENT", "ESRCH", "EACCES"].includes(errnoOf(error) ?? "")) return undefined;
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

export function allPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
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

/** The live process groups of the session that `leader` began. There are none if its pid has been reused. */
function groupsOf(leader: ProcessId): number[] {
  if ((inspect(leader.pid)?.start ?? leader.start) !== leader.start) return [];
  const members = allPids().flatMap((pid) => inspect(pid) ?? []);
  return [
    ...new Set(members.filter(({ session, zombie }) => session === leader.pid && !zombie).map(({ group }) => group)),
  ];
}

function send(target: number, name: NodeJS.Signals): void {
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

/** Answers whether there was nothing to signal. */
function signalSession(leader: ProcessId, name: NodeJS.Signals): boolean {
  const groups = groupsOf(leader);
  for (const group of groups) send(-group, name);
  return groups.length === 0;
}

/** Answers whether nothing of the session is left. */
export async function killSessionAfter(leader: ProcessId, graceMs: number): Promise<boolean> {
  if (await within(graceMs, () => !isAlive(leader) && groupsOf(leader).length === 0)) return true;
  return within(killWaitMs, () => signalSession(leader, "SIGKILL"));
}

/** TERM to a whole session, a grace period, then KILL. */
export async function endSession(leader: ProcessId, graceMs: number): Promise<boolean> {
  if (signalSession(leader, "SIGTERM")) return true;
  // A stopped process would not see its TERM.
  signalSession(leader, "SIGCONT");
  return killSessionAfter(leader, graceMs);
}
