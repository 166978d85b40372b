import { spawn } from "node:child_process";
import type { OpResult } from "../client/index.js";
import type { Pane, Placement, SpawnTerms } from "../events/agents/controls.js";
import { writeLauncherShim } from "../system/launcher-shim.js";
import { LifecycleError } from "./errors.js";
import { openHerdrPane } from "./herdr.js";
import type { Host } from "./host.js";
import { type Launch, Link } from "./leader-link.js";
import { bootId, identify } from "./processes.js";
import { type Access, clientOf, controlCapability, writeSeatFile } from "./seat-file.js";
import { closePane } from "./teardown.js";
import { openTmuxPane, type TmuxChoices } from "./tmux.js";
import { Worker } from "./worker.js";

/** How long the leader gets to connect, once its pane is open. */
const leaderStartMsMax = 30_000;

export interface SpawnPlan {
  /** The controller's seat. */
  readonly seat: Access;
  readonly as?: string | undefined;
  readonly terms: SpawnTerms;
  readonly placement: "process" | "tmux" | "herdr";
  readonly tmux: TmuxChoices;
  /** The command that runs the leader. It is given the path of the link, and nothing else. */
  readonly leader: readonly string[];
  readonly launch: Launch;
}

/** The ledger comes first, so nothing ever runs that it does not know of. */
export async function registerWorker(host: Host, { seat, as, terms }: SpawnPlan, signal: AbortSignal): Promise<Worker> {
  const { spawn, team, agent, allow_remote: allowRemote, grace_ms: graceMs } = terms;
  const boot = bootId();
  const capability = controlCapability(seat, spawn);
  const issued = await clientOf(seat).call("agent/spawn", { ...terms, as, capability }, { signal });
  const access = { ...seat, token: issued.watcher_token };
  const { generation } = issued;
  const worker = Worker.create(host, {
    spawn,
    team,
    agent,
    generation,
    host: host.id,
    boot,
    allowRemote,
    graceMs,
    access,
  });
  worker.write("watcher", identify(process.pid));
  writeSeatFile(worker.seatFile, { ...seat, token: issued.worker_token });
  return worker;
}

/** Without a pane, the leader's output goes where the watcher's does. */
async function place(plan: SpawnPlan, command: string[], ended: () => void): Promise<Pane | undefined> {
  if (plan.placement === "tmux") return openTmuxPane(plan.tmux, command);
  if (plan.placement === "herdr") return openHerdrPane(plan.terms.project, command);
  const [program = "", ...args] = command;
  spawn(program, args, { detached: true, stdio: ["ignore", 1, 1] })
    .on("error", ended)
    .on("exit", ended)
    .unref();
  return undefined;
}

async function startLeader(plan: SpawnPlan, signal: AbortSignal): Promise<{ link: Link; pane: Pane | undefined }> {
  const waiting = new AbortController();
  const giveUp = (): void => waiting.abort();
  const timer = setTimeout(giveUp, leaderStartMsMax);
  signal.addEventListener("abort", giveUp);
  let pane: Pane | undefined;
  try {
    const link = await Link.accept(async (path) => {
      pane = await place(plan, [...plan.leader, path], giveUp);
    }, waiting.signal);
    return { link, pane };
  } catch (error) {
    if (pane !== undefined) await closePane(pane);
    throw waiting.signal.aborted
      ? new LifecycleError("not_started", `nothing started in the ${plan.placement} placement`)
      : error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Places the leader, has it mint and open, records that the worker is ready, and only then lets the program start.
 * Until that last word the leader ends by itself when the link closes, so a crash here leaves nothing running.
 */
export async function launchWorker(
  worker: Worker,
  plan: SpawnPlan,
  signal: AbortSignal,
): Promise<OpResult<"watcher/ready">> {
  const { spawn, host, boot, team, agent } = worker.record;
  const { link, pane } = await startLeader(plan, signal);
  signal.addEventListener("abort", () => link.close());
  try {
    const leader = identify((await link.receive("hello")).pid);
    const placement: Placement = { host, boot, leader, pane, isolated: plan.launch.isolation && true };
    worker.write("placement", placement);

    const own = {
      TXCO_SEAT: worker.seatFile,
      TXCO_TEAM: team,
      TXCO_AGENT: agent,
      TXCO_SPAWN: spawn,
      TXCO_BIN: writeLauncherShim(worker.folder),
    };
    link.send("launch", { ...plan.launch, env: { ...plan.launch.env, ...own }, folder: worker.folder });
    const { runToken: run_token } = await link.receive("prepared");

    const renews = plan.launch.grant?.flags.renew;
    const ready = await worker.client.call("watcher/ready", { placement, run_token, renews }, { signal });
    link.send("go", {});
    await link.receive("started");
    return ready;
  } finally {
    link.close();
  }
}
