import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { isAbsolute } from "node:path";
import { findProgram } from "../sandbox-cli/program.js";
import { bubblewrapFailed, bubblewrapMissing } from "./errors.js";
import { realPath } from "./paths.js";
import type { Additions, View } from "./view.js";

const complaintCharsMax = 1000;
const confinement = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session";

export interface Bubblewrap {
  readonly child: ChildProcess;
  /** Resolves once it has ended, with whether it succeeded and what it wrote to stderr. */
  readonly ended: Promise<{ succeeded: boolean; said: string }>;
}

export interface BubblewrapOptions extends Additions {
  readonly options?: readonly string[];
  readonly command: readonly string[];
  /** Those above stderr. The first three are pipes. */
  readonly descriptors?: readonly (number | "pipe" | "ignore")[];
}

/** Work must not be able to leave a `bwrap` of its own for the next run, as in node_modules/.bin. */
function findBubblewrap(view: View): string {
  const trusted = (folder: string): boolean => isAbsolute(folder) && !view.mountOf(realPath(folder))?.writable;
  const folders = (process.env.PATH ?? "/usr/bin").split(":").filter(trusted);
  const found = folders.length > 0 && findProgram("bwrap", folders.join(":"));
  if (typeof found !== "string") throw bubblewrapMissing();
  return found;
}

/** It gets no variables, which the work could read in /proc, and a session of its own, since any signal kills it. */
export function startBubblewrap(
  view: View,
  { options = [], command, descriptors = [], ...additions }: BubblewrapOptions,
): Bubblewrap {
  const stdio: (number | "pipe" | "ignore")[] = ["pipe", "pipe", "pipe", ...descriptors];
  const mounts = view
    .arguments(additions)
    .map((each) => (typeof each === "string" ? each : String(stdio.push(each.descriptor) - 1)));
  const args = [...confinement.split(" "), ...options, ...mounts, "--", ...command];
  const child = spawn(findBubblewrap(view), args, { env: {}, cwd: "/", detached: true, stdio });
  let said = "";
  child.stderr?.on("data", (chunk: Buffer) => {
    said = (said + chunk).slice(0, complaintCharsMax);
  });
  const ended = Promise.all([once(child, "exit"), child.stderr && once(child.stderr, "close")]).then(
    ([[code]]) => ({ succeeded: code === 0, said }),
    (error: Error) => ({ succeeded: false, said: error.message }),
  );
  return { child, ended };
}

/** Throws an `IsolationError` unless work could start with this view. */
export async function probe(view: View): Promise<void> {
  const { succeeded, said } = await startBubblewrap(view, { command: ["/bin/sh", "-c", ":"] }).ended;
  if (!succeeded) throw bubblewrapFailed(said);
}
