import { readdirSync, readFileSync } from "node:fs";
import { principal } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { newTenant } from "../support/tenant.js";

export const cannotIsolate = process.platform !== "linux" || lacks("bwrap");
export const waitForGo = "while [ ! -e go ]; do sleep 0.05; done";

/** A tenant, and `txco run --isolate` in it from a folder of its own. */
export async function isolatedWork(node, setup) {
  const tenant = await newTenant(node, setup);
  const cwd = scratch();
  const own = `run --tenant ${tenant.name} --stack release --principal ${principal} --isolate`.split(" ");
  const start = (flags, argv, options) =>
    node.startCli([...own, ...flags.split(" "), "--", ...argv], { cwd, ...options });
  return { ...tenant, cwd, start, run: (flags, script, options) => start(flags, ["sh", "-c", script], options) };
}

let markers = 0;

/** A time to sleep for that no other process on this machine has among its arguments. */
export function uniqueSleep() {
  return `${600 + ++markers}.${process.pid}`;
}

/** The pids of the live processes that have this argument. */
export function processesWith(argument) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(argument);
    } catch {
      return false;
    }
  });
}

/** Shell commands that leave two sleepers: one of them leaves the session, drops its variables and ignores TERM. */
export function daemons(seconds) {
  return `env -i setsid sh -c 'trap "" TERM HUP; exec sleep ${seconds}' >/dev/null 2>&1 & sleep ${seconds} >/dev/null 2>&1 &`;
}
