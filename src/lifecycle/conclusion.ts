import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { OpParams } from "../client/index.js";
import { ApiError, isPassing } from "../client/transport.js";
import type { ReportedCause } from "../events/agents/controls.js";
import { tearDown } from "./teardown.js";
import type { Worker } from "./worker.js";

export const callMsMax = 5000;
const reportRetryMs = 250;
/** After this the watcher leaves the report on disk, for `recover` or the next spawn of that name. */
const reportWaitMsMax = 300_000;

export type Report = OpParams<"watcher/report">;

/** Tears down what is left of a worker. The answer is on disk until it is delivered, unless something survived. */
export async function conclude(worker: Worker, cause: ReportedCause, authorization?: string): Promise<Report> {
  const begun = worker.read("ending") !== undefined;
  // Record intent first: whoever else sees the worker go must give the same cause.
  worker.write("ending", cause);
  const teardown = await tearDown(worker);
  if (teardown === "survived") return { outcome: "survived", authorization };
  const outcome = cause === "forced" && teardown === "absent" && !begun ? "gone" : cause;
  const report = { outcome, authorization, exit_code: worker.read("exit") };
  worker.write("report", report);
  return report;
}

/** Tries once, and answers false if the chassis could not take the report now. */
export async function deliver(worker: Worker, report: Report): Promise<boolean> {
  try {
    await worker.client.call("watcher/report", report, { signal: AbortSignal.timeout(callMsMax) });
  } catch (error) {
    if (isPassing(error)) return false;
    // A ledger that does not know this watcher, as after a restore, has nothing to record.
    if (!(error instanceof ApiError && error.status === 401)) throw error;
  }
  if (report.outcome !== "survived") worker.remove();
  return true;
}

export async function keepDelivering(worker: Worker, report: Report): Promise<void> {
  const deadline = performance.now() + reportWaitMsMax;
  while (!(await deliver(worker, report)) && existsSync(worker.folder) && performance.now() < deadline) {
    await sleep(reportRetryMs);
  }
}
