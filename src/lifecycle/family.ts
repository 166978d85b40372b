import type { ProcessId } from "../events/agents/controls.js";
import { isAlive, killWaitMs, pidIsReused, processesSince, procFile, send, within } from "./processes.js";

/** A worker's program, with all that it started: its session, and what left that but still has its `TXCO_SPAWN`. */
export interface Family {
  readonly program: ProcessId;
  readonly spawn: string;
  /** Nobody saw the program end, so by now its session's id may be another's, and only the variable counts. */
  readonly unattended?: boolean;
}

/** What to signal, each process once. A session of that id is someone else's if the program's pid has been reused. */
function targetsOf({ program, spawn, unattended }: Family): number[] {
  const ownSession = unattended || pidIsReused(program) ? undefined : program.pid;
  const targets = processesSince(program).flatMap(({ pid, group, session }) => {
    if (session === ownSession) return -group;
    return procFile(pid, "environ")?.split("\0").includes(`TXCO_SPAWN=${spawn}`) ? pid : [];
  });
  return [...new Set(targets)];
}

export function familyLives(family: Family): boolean {
  return targetsOf(family).length > 0;
}

/** Answers whether there was nothing to signal. */
function signalFamily(family: Family, ...names: NodeJS.Signals[]): boolean {
  const targets = targetsOf(family);
  for (const name of names) for (const target of targets) send(target, name);
  return targets.length === 0;
}

/** Answers whether nothing of the family is left. */
export async function killFamilyAfter(family: Family, graceMs: number): Promise<boolean> {
  if (await within(graceMs, () => !isAlive(family.program) && !familyLives(family))) return true;
  return within(killWaitMs, () => signalFamily(family, "SIGKILL"));
}

/** TERM, a grace period, then KILL. A stopped process would not see its TERM without the CONT. */
export async function endFamily(family: Family, graceMs: number): Promise<boolean> {
  return signalFamily(family, "SIGTERM", "SIGCONT") || killFamilyAfter(family, graceMs);
}
