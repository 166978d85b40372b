import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { allPids } from "../../system/pids.js";
import { errnoOf } from "../errors.js";
import { procFile } from "../processes.js";
import { namesIn, readRoster } from "./install.js";

/** A process that this user may not signal is still there. */
function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) !== "ESRCH";
  }
}

/**
 * A lock names the agent's session, not its watcher, and that session may start the watcher again. Where it cannot be
 * told that the session has ended, it counts as alive.
 */
function heldName(run: string, files: readonly string[], key: string): string | undefined {
  const find = (name: string): string | undefined => files.find((file) => file.toLowerCase() === name.toLowerCase());
  const [lock, ready] = [find(`actas.${key}.session`), find(`ready.${key}`)];
  const file = lock ?? ready;
  if (file === undefined) return undefined;
  const path = join(run, file);
  const owner = lock === undefined ? "" : readFileSync(path, "utf8").trim();
  const pid = Number(/\.([0-9]{1,9})$/.exec(owner)?.[1]);
  if (!(pid > 0)) return `${path} names no process, so its agent may be alive (remove it once that has no watcher)`;
  if (!exists(pid)) return undefined;
  const cure = "end that agent, or remove the file if it is to go on without agmsg";
  return `an agent's session, the process ${pid}, holds ${path} and may start a watcher (${cure})`;
}

/** A broad watcher holds no lock and may follow any team, so every one of the install counts. */
function runningScripts(root: string): string[] {
  const script = join(root, "scripts", "watch.sh");
  if (!existsSync(script)) return [];
  if (process.platform !== "linux") return [];
  const isScript = (pid: number, word: string): boolean => {
    const path = resolve(`/proc/${pid}/cwd`, word);
    return word.endsWith("watch.sh") && existsSync(path) && realpathSync(path) === realpathSync(script);
  };
  return allPids()
    .filter((pid) =>
      procFile(pid, "cmdline")
        ?.split("\0", 3)
        .some((word) => isScript(pid, word)),
    )
    .map((pid) => `the process ${pid} runs ${script} (stop that watcher)`);
}

/** Describes, with its cure, each agmsg watcher or session that might still obey a message to the team. */
export function legacyWatchers(root: string, team: string): string[] {
  const run = join(root, "run");
  const files = namesIn(run);
  const keys = readRoster(root, team).flatMap(({ runKeys }) => runKeys);
  return [...keys.flatMap((key) => heldName(run, files, key) ?? []), ...runningScripts(root)];
}
