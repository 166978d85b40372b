import { setImmediate as afterOtherWork } from "node:timers/promises";
import type { OpAnswer, OpCall, RunResult } from "../rules/index.js";

/** Drives a run to its end, one scope's ops at a time. Undefined if `signal` aborts first: no op starts after that. */
export async function driveRun(
  steps: Generator<OpCall[], RunResult, OpAnswer[]>,
  signal: AbortSignal,
  callOps: (calls: OpCall[]) => Promise<OpAnswer[]>,
): Promise<RunResult | undefined> {
  try {
    let step = steps.next();
    while (!step.done) {
      signal.throwIfAborted();
      const answers = await (step.value.length === 0 ? afterOtherWork([]) : callOps(step.value));
      signal.throwIfAborted();
      step = steps.next(answers);
    }
    return step.value;
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}
