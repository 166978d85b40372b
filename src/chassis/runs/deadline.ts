import { setMaxListeners } from "node:events";
import type { Chassis } from "../chassis.js";

/** Gives `work` a signal that aborts after `timeoutMs`, or when the node begins to stop. */
export async function withDeadline<Result>(
  { stopping }: Chassis,
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  // On Node 20, AbortSignal.any would leave something of every run on the node's own signal.
  const deadline = new AbortController();
  const abort = (): void => deadline.abort();
  const timer = setTimeout(abort, timeoutMs);
  setMaxListeners(0, stopping, deadline.signal);
  stopping.addEventListener("abort", abort);
  if (stopping.aborted) abort();
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
    stopping.removeEventListener("abort", abort);
  }
}
