import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { errnoOf } from "../errors.js";
import { allPids, procFile } from "../processes.js";
import { namesIn, readRoster } from "./install.js";

/** A process that this user may not signal is still there. */
function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) !== "ESRCH";
  }
}

/** Where it cannot be told that the owner of a name has ended, it counts as alive. */
function exclusiveWatcher(run: string, files: readonly string[], key: string): string | undefined {
  const find = (name: string): string | undefined => files.find((file) => file.toLowerCase() === name.toLowerCase());
  const [lock, ready] = [find(`actas.${key}.session`), find(`ready.${key}`)];
  const owner = lock === undefined ? "" : readFileSync(join(run, lock), "utf8").trim();
  const pid = Number(/\.([0-9]{1,9})$/.exec(owner)?.[1]);
  if (pid > 0) return exists(pid) ? `the process ${pid} holds ${join(run, lock ?? "")}` : undefined;
  const file = lock ?? ready;
  return file && `${join(run, file)} names no process, so its watcher may be alive (remove it if not)`;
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
    .map((pid) => `the process ${pid} runs ${script}`);
}

/** Describes each agmsg watcher that might still obey a message to the team. */
export function legacyWatchers(root: string, team: string): string[] {
  const run = join(root, "run");
  const files = namesIn(run);
  const keys = readRoster(root, team).flatMap(({ runKeys }) => runKeys);
  return [...keys.flatMap((key) => exclusiveWatcher(run, files, key) ?? []), ...runningScripts(root)];
}
