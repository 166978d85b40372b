import type { Pane, Placement } from "../events/agents/controls.js";
import { endFamily, type Family, familyLives, killFamilyAfter } from "./family.js";
import { closeHerdrPane, probeHerdrPane } from "./herdr.js";
import type { PaneState } from "./pane-tool.js";
import { isAlive, killWaitMs, signal, within } from "./processes.js";
import { closeTmuxPane, probeTmuxPane } from "./tmux.js";
import type { Worker } from "./worker.js";

/** `absent`: nothing of the worker was found, and so nothing was touched. */
export type Teardown = "ended" | "absent" | "survived";

async function probePane({ pane, leader }: Placement, leaderSeen: boolean): Promise<PaneState> {
  if (pane === undefined) return "gone";
  return pane.kind === "tmux" ? probeTmuxPane(pane, leader) : probeHerdrPane(pane, leaderSeen);
}

export function closePane(pane: Pane): Promise<void> {
  return pane.kind === "tmux" ? closeTmuxPane(pane) : closeHerdrPane(pane);
}

/** Whether the worker runs where the record says. That is needed for a teardown, and never enough for one. */
export async function isInPlace(worker: Worker): Promise<boolean> {
  const placement = worker.read("placement");
  if (placement === undefined || !worker.isAlive("leader")) return false;
  return ["ours", "gone"].includes(await probePane(placement, true));
}

/** The leader goes last and by itself if it can, since it has the program's last output to write. */
async function endProcesses(worker: Worker, { leader }: Placement): Promise<boolean> {
  const { graceMs } = worker.record;
  const started = worker.family;
  if (started === undefined) signal(leader, "SIGTERM");
  else await endFamily(started, graceMs);
  if (!(await within(killWaitMs, () => !isAlive(leader)))) signal(leader, "SIGKILL");
  // The program may have been about to start.
  const { family } = worker;
  const programEnded = family === undefined || (await killFamilyAfter(family, 0));
  return (await within(killWaitMs, () => !isAlive(leader))) && programEnded;
}

/** What has outlived both the leader and the program, if anything has. */
function straysOf({ family }: Worker): Family | undefined {
  const strays = family && { ...family, unattended: true };
  return strays && familyLives(strays) ? strays : undefined;
}

/** A pane often closes with its process, and a probe cannot tell while its server is on the way out. */
function endPane(placement: Placement, pane: Pane, leaderSeen: boolean): Promise<boolean> {
  let closed = false;
  return within(killWaitMs, async () => {
    const state = await probePane(placement, leaderSeen);
    if (state !== "ours" || closed) return state === "gone" || state === "other";
    await closePane(pane);
    closed = true;
    return false;
  });
}

/** TERM, the grace period, KILL, then the pane. Each is checked against the record first, and a mismatch is left alone. */
export async function tearDown(worker: Worker): Promise<Teardown> {
  const placement = worker.read("placement");
  if (placement === undefined || !worker.sameBoot) return "absent";
  const leaderSeen = worker.isAlive("leader");
  const running = leaderSeen || worker.isAlive("program");
  const strays = running ? undefined : straysOf(worker);
  const pane = (await probePane(placement, leaderSeen)) === "ours" ? placement.pane : undefined;
  if (!running && strays === undefined && pane === undefined) return "absent";
  const processesEnded = running
    ? await endProcesses(worker, placement)
    : strays === undefined || (await endFamily(strays, worker.record.graceMs));
  const paneEnded = pane === undefined || (await endPane(placement, pane, leaderSeen));
  return processesEnded && paneEnded ? "ended" : "survived";
}
