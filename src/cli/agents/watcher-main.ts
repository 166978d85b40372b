import { once } from "node:events";
import { join } from "node:path";
import { provisioningMsMax } from "../../events/agents/controls.js";
import { conclude, deliver, keepDelivering } from "../../lifecycle/conclusion.js";
import { LifecycleError } from "../../lifecycle/errors.js";
import { Host } from "../../lifecycle/host.js";
import { identify } from "../../lifecycle/processes.js";
import { launchWorker, registerWorker, type SpawnPlan } from "../../lifecycle/provision.js";
import { Watcher } from "../../lifecycle/watcher.js";
import { Worker } from "../../lifecycle/worker.js";
import { failureOf } from "../io/failure.js";
import type { WatcherAnswer, WatcherJob } from "./watcher-process.js";

/** The command that is waiting may have gone, which is no reason to stop. */
function answer(content: WatcherAnswer): void {
  process.send?.(content, () => undefined);
}

/** A spawn that fails, takes too long or loses its caller is undone before anyone is told. */
async function provision(host: Host, plan: SpawnPlan): Promise<Worker | undefined> {
  const cutShort = new AbortController();
  const abort = (): void => cutShort.abort();
  const timer = setTimeout(abort, provisioningMsMax);
  process.once("disconnect", abort);
  let worker: Worker | undefined;
  try {
    // Only its answer can tell this host of a registration, so that request is not given up with the caller.
    worker = await registerWorker(host, plan, AbortSignal.timeout(provisioningMsMax));
    cutShort.signal.throwIfAborted();
    answer({ ready: await launchWorker(worker, plan, cutShort.signal) });
    return worker;
  } catch (error) {
    const report = worker && (await conclude(worker, "not_started"));
    const delivered = worker && report && (await deliver(worker, report));
    const late = new LifecycleError("not_started", `the worker was not ready in ${provisioningMsMax / 1000} seconds`);
    answer({ failure: failureOf(cutShort.signal.aborted ? late : error) });
    if (worker && report && !delivered) await keepDelivering(worker, report);
    return undefined;
  } finally {
    clearTimeout(timer);
    process.off("disconnect", abort);
  }
}

function takeOver(host: Host, spawn: string): Worker | undefined {
  const worker = Worker.open(join(host.workers, spawn));
  worker?.write("watcher", identify(process.pid));
  answer({});
  return worker;
}

const [{ data, spawn, plan }] = (await once(process, "message")) as [WatcherJob];
const host = new Host(data);
const worker = plan === undefined ? takeOver(host, spawn) : await provision(host, plan);
if (worker !== undefined) await new Watcher(host, worker).run();
