import { writeFileSync } from "node:fs";
import { constants } from "node:os";
import { caller } from "./caller.js";

const endingByDefault = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const;

export function isIgnored(signal: NodeJS.Signals): boolean {
  return caller.ignoredSignals.includes(constants.signals[signal]);
}

/** The signals that ask this process to end, less those that its caller chose to ignore. */
export function endingSignals(): NodeJS.Signals[] {
  return endingByDefault.filter((signal) => !isIgnored(signal));
}

/** Node starts by undoing what `nohup` and `trap ''` did. */
export function keepIgnoringSignals(): void {
  for (const signal of endingByDefault.filter(isIgnored)) process.on(signal, () => {});
}

/** Takes the signal's default action. If that is to stop, this returns once the process is continued. */
export function raise(signal: NodeJS.Signals, target: number = process.pid): void {
  const listeners = process.listeners(signal);
  // Removing a last listener restores the default, even of a signal that Node starts by ignoring.
  if (signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
  process.kill(target, signal);
  for (const listener of listeners) process.on(signal, listener);
}

/** A shell leaves a loop for a command that a signal ended, and not for one that exits with the same status. */
export function endBySignal(signal: NodeJS.Signals): void {
  process.exitCode = 128 + constants.signals[signal];
  try {
    // A core dump of this process would hold secrets, and replace the program's own.
    writeFileSync("/proc/self/coredump_filter", "0");
    process.chdir("/proc");
  } catch {
    if (!["SIGHUP", "SIGINT", "SIGKILL", "SIGPIPE", "SIGTERM"].includes(signal)) process.exit();
  }
  raise(signal);
  // The first process of a container survives its own signal.
  process.exit();
}
