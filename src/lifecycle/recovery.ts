import type { OpResult } from "../client/index.js";
import { ApiError, isPassing } from "../client/transport.js";
import type { ReportedCause } from "../events/agents/controls.js";
import { callMsMax, conclude, deliver, type Report } from "./conclusion.js";
import { killWaitMs, signal, within } from "./processes.js";
import type { Worker } from "./worker.js";

export interface Settled {
  readonly outcome: Report["outcome"];
  /** Whether the ledger knows yet. */
  readonly reported: boolean;
}

async function stopWatcher(worker: Worker, watcher = worker.read("watcher")): Promise<void> {
  if (watcher === undefined || !worker.sameBoot) return;
  signal(watcher, "SIGKILL");
  await within(killWaitMs, () => !worker.isAlive("watcher"));
}

/** A watcher that is left alive sees the worker go, and goes on reporting that until the chassis is back. */
export async function settle(worker: Worker, cause: ReportedCause): Promise<Settled> {
  const watcher = worker.read("watcher");
  // With no placement yet, the watcher might still start one.
  if (worker.read("placement") === undefined) await stopWatcher(worker);
  const report = worker.read("report") ?? (await conclude(worker, cause));
  const reported = await deliver(worker, report);
  if (reported && report.outcome !== "survived") await stopWatcher(worker, watcher);
  return { outcome: report.outcome, reported };
}

/** Undefined if the chassis cannot say. */
async function ledgerView(worker: Worker): Promise<OpResult<"watcher/status"> | undefined> {
  try {
    return await worker.client.call("watcher/status", {}, { signal: AbortSignal.timeout(callMsMax) });
  } catch (error) {
    if (isPassing(error) || (error instanceof ApiError && error.status === 401)) return undefined;
    throw error;
  }
}

function causeOfEnd(worker: Worker): ReportedCause {
  if (worker.read("program") === undefined) return "not_started";
  return worker.read("exit") === undefined || worker.read("ending") !== undefined ? "gone" : "exited";
}

/**
 * Records a worker that has gone, and finishes a teardown that was authorized or begun. A sound worker is left
 * running: `watched` if its watcher lives, and `unwatched` if it needs a new one.
 */
export async function recover(worker: Worker): Promise<Settled | "watched" | "unwatched"> {
  const watched = worker.isAlive("watcher");
  if (watched && worker.read("placement") === undefined && worker.read("report") === undefined) return "watched";
  if (!worker.isAlive("leader")) return settle(worker, causeOfEnd(worker));
  const view = await ledgerView(worker);
  if (watched && !view?.recovery_required) return "watched";
  const doomed = worker.read("ending") !== undefined || view?.state === "terminating";
  return doomed ? settle(worker, "forced") : "unwatched";
}

/** Whether nothing of the worker runs, so that settling it only tidies up and tells the ledger. */
export function isOver(worker: Worker): boolean {
  const attended = worker.isAlive("watcher") && worker.read("report") === undefined;
  return !attended && !worker.isAlive("leader") && !worker.isAlive("program");
}
