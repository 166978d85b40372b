import * as z from "zod";
import type { Pane } from "../events/agents/controls.js";
import { quote } from "../sandbox-cli/shell.js";
import { parseJsonAs } from "../system/parse-json.js";
import { LifecycleError } from "./errors.js";
import { outputOf, type PaneState, runTool, type ToolAnswer } from "./pane-tool.js";

export type HerdrPane = Extract<Pane, { kind: "herdr" }>;

const paneAnswer = z.object({
  result: z.object({ pane: z.object({ pane_id: z.string(), terminal_id: z.string().optional() }) }),
});

function herdr(socket: string | undefined, ...args: string[]): Promise<ToolAnswer> {
  return runTool("herdr", ["pane", ...args], { ...process.env, HERDR_SOCKET_PATH: socket });
}

function paneIn(stdout: string): z.infer<typeof paneAnswer>["result"]["pane"] | undefined {
  return parseJsonAs(paneAnswer, stdout)?.result.pane;
}

export async function openHerdrPane(project: string, command: readonly string[]): Promise<HerdrPane> {
  const { HERDR_PANE_ID: parent, HERDR_SOCKET_PATH: socket } = process.env;
  if (!parent) throw new LifecycleError("no_pane", "HERDR_PANE_ID is not set; spawn from inside a herdr pane", 2);
  const split = await herdr(socket, "split", parent, "--direction", "right", "--no-focus", "--cwd", project);
  const made = paneIn(outputOf("herdr", split));
  if (made === undefined) throw new LifecycleError("no_pane", "herdr's answer names no pane; check its version");
  const pane: HerdrPane = { kind: "herdr", id: made.pane_id, socket, terminal: made.terminal_id };
  // The pane's shell becomes the command, so the pane does not outlive a spawn that crashed.
  const started = await herdr(socket, "run", pane.id, `exec ${command.map(quote).join(" ")}`);
  if (!started.ok) await closeHerdrPane(pane);
  outputOf("herdr", started);
  return pane;
}

/** Where herdr gave no terminal id, only a leader that was just seen alive in it shows that the pane is still ours. */
export async function probeHerdrPane({ id, socket, terminal }: HerdrPane, leaderSeen: boolean): Promise<PaneState> {
  const { ok, stdout, complaint } = await herdr(socket, "get", id);
  if (!ok) return /pane_not_found/.test(complaint) ? "gone" : "unknown";
  const found = paneIn(stdout);
  if (found?.pane_id !== id) return "unknown";
  return (terminal === undefined ? leaderSeen : found.terminal_id === terminal) ? "ours" : "other";
}

export async function closeHerdrPane({ id, socket }: HerdrPane): Promise<void> {
  await herdr(socket, "close", id);
}
