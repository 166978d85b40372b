import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { OpResult } from "../../client/index.js";
import type { Failure } from "../../lifecycle/errors.js";
import type { Host } from "../../lifecycle/host.js";
import type { SpawnPlan } from "../../lifecycle/provision.js";
import { variablesWithout } from "../io/withheld.js";

/** Without a plan, the watcher takes over a worker that is already running. */
export interface WatcherJob {
  readonly data: string;
  readonly spawn: string;
  readonly plan?: SpawnPlan | undefined;
}

export interface WatcherAnswer {
  readonly ready?: OpResult<"watcher/ready">;
  readonly failure?: Failure;
}

/** These say which terminal a process is in, so a worker takes them from its placement and not from its caller. */
export const paneVariables = /^(TERM|TERM_PROGRAM\w*|TMUX|TMUX_PANE|HERDR_\w+)$/;

export function entryCommand(name: "watcher-main" | "leader-main"): string[] {
  return [process.execPath, fileURLToPath(new URL(`./${name}.js`, import.meta.url))];
}

/** Starts a watcher in a session of its own, and answers what it says, or undefined if it died first. */
export async function startWatcher(host: Host, id: string, plan?: SpawnPlan): Promise<WatcherAnswer | undefined> {
  const [node = "", ...entry] = entryCommand("watcher-main");
  const log = openSync(host.logOf(id), "a", 0o600);
  // The job holds credentials, so it goes over the channel. The id is an argument only so that `ps` shows it.
  const watcher = spawn(node, [...entry, id], {
    cwd: "/",
    env: variablesWithout(/^TXCO_/),
    detached: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  watcher.send({ data: host.data, spawn: id, plan } satisfies WatcherJob);
  const [answer] = await Promise.race([once(watcher, "message"), once(watcher, "disconnect")]);
  if (watcher.connected) watcher.disconnect();
  watcher.unref();
  return answer;
}
