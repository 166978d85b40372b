import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { readProc } from "../../sandbox-cli/inherited.js";
import { allPids } from "../../system/pids.js";

/** A program opens its terminal among its first few files. */
const descriptorsSearchedMax = 256;

export interface ProcessStatus {
  readonly state: string;
  readonly group: number;
  readonly session: number;
  /** The group that has its controlling terminal, or -1 if it has no such terminal. */
  readonly foregroundGroup: number;
  /** Whether it has stopped or ended, and its parent has yet to notice. */
  readonly unnoticed: boolean;
}

/** Undefined once the process has gone, and where there is no /proc. */
export function statusOf(pid: number): ProcessStatus | undefined {
  const stat = readProc(pid, "stat").toString("latin1");
  if (stat === "") return undefined;
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state = "", , group, session, , foreground] = fields;
  const ids = { group: Number(group), session: Number(session), foregroundGroup: Number(foreground) };
  return { state, ...ids, unnoticed: Number(fields[49]) > 0 };
}

export function leadsTerminal(pid: number): boolean {
  const status = statusOf(pid);
  return status !== undefined && status.group === status.foregroundGroup;
}

/** For a stop that its parent has seen: answers a function that tells whether it has run since, however briefly. */
export function watchStopped(pid: number): () => boolean {
  const switches = (): string | undefined => /^voluntary_ctxt.*/m.exec(readProc(pid, "status").toString())?.[0];
  const before = switches();
  return () => {
    const status = statusOf(pid);
    return status?.state !== "T" || status.unnoticed || switches() !== before;
  };
}

/** Answers a function that lists a session's processes. None can join it later, so each outsider is read once. */
export function sessionLister(session: number): () => number[] {
  let outsiders = new Set<number>();
  return () => {
    const pids = allPids();
    outsiders = new Set(pids.filter((pid) => outsiders.has(pid) || statusOf(pid)?.session !== session));
    return pids.filter((pid) => !outsiders.has(pid));
  };
}

/** Whether a process has opened its terminal to read keys, as /dev/tty or, like a pager, by its `path`. */
export function hasOpenedTerminal(pid: number, path: string): boolean {
  const folder = `/proc/${pid}/fd`;
  const readsKeys = (link: string): boolean => {
    const target = readlinkSync(link);
    return target === "/dev/tty" || (target === path && (lstatSync(link).mode & 0o200) === 0);
  };
  try {
    const descriptors = readdirSync(folder).filter((name) => Number(name) < descriptorsSearchedMax);
    return descriptors.some((name) => readsKeys(`${folder}/${name}`));
  } catch (error) {
    // A program such as sudo cannot be looked into, and is the likeliest to ask for a password.
    return (error as NodeJS.ErrnoException).code === "EACCES" && statusOf(pid)?.state !== "Z";
  }
}
