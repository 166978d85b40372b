import { execFile } from "node:child_process";
import { errnoOf, LifecycleError } from "./errors.js";

const toolMsMax = 5000;

/** `other`: the id now names a pane that is not the worker's. Only `ours` is ever closed. */
export type PaneState = "ours" | "gone" | "other" | "unknown";

export interface ToolAnswer {
  readonly ok: boolean;
  readonly stdout: string;
  readonly complaint: string;
}

/** Runs tmux or herdr with no shell. Its arguments are public, so callers pass only ids and paths. */
export function runTool(tool: string, args: readonly string[], env: NodeJS.ProcessEnv): Promise<ToolAnswer> {
  return new Promise((resolve) => {
    execFile(tool, args, { env, timeout: toolMsMax }, (error, stdout, stderr) => {
      const silent = error && errnoOf(error) === "ENOENT" ? "it is not on PATH" : "it gave no reason";
      resolve({ ok: error === null, stdout, complaint: stderr.trim() || stdout.trim() || silent });
    });
  });
}

export function outputOf(tool: string, { ok, stdout, complaint }: ToolAnswer): string {
  if (!ok) throw new LifecycleError("no_pane", `${tool} opened no pane: ${complaint.slice(0, 500)}`);
  return stdout;
}
