import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ServeOptions } from "../../server/serve.js";
import { newId } from "../../system/ids.js";
import { readStackFolder, type StackFolder } from "../../system/stack-folder.js";
import { CliError, usageError } from "../io/errors.js";
import { note } from "../session.js";
import { describeApplied, reportProblems, requireStacks } from "./stack-check.js";

const pollMs = 150;

/** Applies a folder's stacks before the chassis is ready, and again whenever they change. */
export function applyOnSave(
  dir: string,
  tenant: string,
  overwrite_drift: boolean,
): NonNullable<ServeOptions["beforeReady"]> {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw usageError(`${dir} is not a folder`);
  return async ({ chassis, features }, actor) => {
    const apply = async (folder: StackFolder): Promise<void> => {
      try {
        if (reportProblems(folder).errors > 0) throw new Error("a file has an error");
        requireStacks(folder);
        const request = { tenant, caller: { actor, rid: newId("rid") } };
        describeApplied(
          await features.call("stack/apply", { stacks: folder.stacks, overwrite_drift }, request),
        ).forEach(note);
      } catch (error) {
        const empty = error instanceof CliError && error.code === "no_stacks";
        const kept = empty ? "" : "the last good version stays in effect: ";
        note(`txco dev: ${kept}${(error as Error).message}`);
      }
    };
    const first = readStackFolder(dir);
    await apply(first);
    void watch(dir, JSON.stringify(first), chassis.stopping, apply);
  };
}

/**
 * Polls, since that sees new folders and every editor's way of saving alike. A change counts once two reads agree,
 * so that a file is not applied half written.
 */
async function watch(
  dir: string,
  initial: string,
  stopping: AbortSignal,
  apply: (folder: StackFolder) => Promise<void>,
): Promise<void> {
  let [applied, previous, readMs] = [initial, initial, 0];
  for (;;) {
    // A large folder is read less often, so that watching takes at most a twentieth of the time.
    await sleep(Math.max(pollMs, 20 * readMs), undefined, { ref: false });
    if (stopping.aborted) return;
    const started = performance.now();
    const folder = readStackFolder(dir);
    const current = JSON.stringify(folder);
    readMs = performance.now() - started;
    if (current === previous && current !== applied) {
      applied = current;
      await apply(folder);
    }
    previous = current;
  }
}
