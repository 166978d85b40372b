import type { OpAnswer, OpCall, RunResult } from "../rules/index.js";
import { nextSlice, sliceIsSpent } from "./pace.js";

/**
 * Drives a run to its end, one scope's ops at a time. Undefined if `signal` aborts first: no op starts after that.
 * An `urgent` run, which a release is waiting for, does not queue behind the node's long work.
 */
export async function driveRun(
  steps: Generator<OpCall[], RunResult, OpAnswer[]>,
  signal: AbortSignal,
  callOps: (calls: OpCall[]) => Promise<OpAnswer[]>,
  { urgent = false } = {},
): Promise<RunResult | undefined> {
  try {
    for (let answers: OpAnswer[] = []; ; ) {
      if (!urgent && sliceIsSpent()) await nextSlice();
      signal.throwIfAborted();
      const step = steps.next(answers);
      if (step.done) return step.value;
      signal.throwIfAborted();
      answers = step.value.length === 0 ? [] : await callOps(step.value);
    }
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}
