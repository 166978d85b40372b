import type { Pane, ProcessId } from "../events/agents/controls.js";
import { outputOf, type PaneState, runTool, type ToolAnswer } from "./pane-tool.js";
import { identify, isAlive } from "./processes.js";

export type TmuxPane = Extract<Pane, { kind: "tmux" }>;

export interface TmuxChoices {
  readonly socket?: string | undefined;
  readonly window?: boolean | undefined;
}

/** A server that this call starts takes the caller's variables as its global ones, so it is given only these. */
const harmless = /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LC_\w+|TMPDIR|TMUX|TMUX_PANE|TMUX_TMPDIR|XDG_\w+)$/;

function tmux(socket: string | undefined, ...args: string[]): Promise<ToolAnswer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => harmless.test(name)));
  return runTool("tmux", ["-u", ...(socket === undefined ? [] : ["-S", socket]), ...args], env);
}

/** Beside the caller's own pane if it has one on that server, and otherwise in a new detached session. */
function opening({ socket, window }: TmuxChoices): string[] {
  const { TMUX, TMUX_PANE } = process.env;
  const inside = TMUX && TMUX_PANE && (socket === undefined || TMUX.startsWith(`${socket},`));
  if (!inside) return ["new-session"];
  return window ? ["new-window"] : ["split-window", "-h", "-t", TMUX_PANE];
}

/** Given several words, tmux runs them with no shell, so the pane's process is the command's. */
export async function openTmuxPane(choices: TmuxChoices, command: readonly string[]): Promise<TmuxPane> {
  const format = "#{pane_id} #{pid} #{socket_path}";
  const answer = await tmux(choices.socket, ...opening(choices), "-d", "-P", "-F", format, "--", ...command);
  const [id = "", server, ...path] = outputOf("tmux", answer).replace(/\n$/, "").split(" ");
  return { kind: "tmux", id, socket: path.join(" "), server: identify(Number(server)) };
}

/** Pane ids repeat from server to server, so the server's process and the pane's must both be the recorded ones. */
export async function probeTmuxPane({ id, socket, server }: TmuxPane, leader: ProcessId): Promise<PaneState> {
  if (!isAlive(server)) return "gone";
  const { ok, stdout } = await tmux(socket, "list-panes", "-a", "-F", "#{pid} #{pane_id} #{pane_pid}");
  const panes = stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" "));
  if (!ok || panes.some(([pid]) => pid !== "" && Number(pid) !== server.pid))
    return isAlive(server) ? "unknown" : "gone";
  const found = panes.find(([, paneId]) => paneId === id);
  if (found === undefined) return "gone";
  return Number(found[2]) === leader.pid ? "ours" : "other";
}

export async function closeTmuxPane({ id, socket }: TmuxPane): Promise<void> {
  await tmux(socket, "kill-pane", "-t", id);
}
