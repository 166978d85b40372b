import { readlinkSync } from "node:fs";
import { readProc } from "../sandbox-cli/inherited.js";
import { allPids } from "../system/pids.js";

/** Undefined once the process has gone. */
export function pidNamespaceOf(pid: number | string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/pid`);
  } catch {
    return undefined;
  }
}

/** The pid by which this process knows the one that has the pid `inside` in that namespace. */
export function pidOutside(namespace: string, inside: number): number | undefined {
  const listed = new RegExp(`^NSpid:.*\\s${inside}$`, "m");
  const pids = allPids().sort((one, other) => other - one);
  return pids.find((pid) => pidNamespaceOf(pid) === namespace && listed.test(readProc(pid, "status").toString()));
}
