import { setMaxListeners } from "node:events";
import * as z from "zod";
import { parseDuration } from "../system/time.js";

const timeoutMsMax = 10 * 60_000;
const error = 'must be milliseconds or a duration such as "2s", and at most 10 minutes';

/** `WITH timeout`, in milliseconds. */
export const timeoutParam = z
  .union([z.number(), z.string().transform((text) => parseDuration(text) ?? Number(text))], { error })
  .pipe(z.number({ error }).min(1, { error }).max(timeoutMsMax, { error }))
  .nullish();

/** Why work was cut short: its own time ran out, or its run or node is stopping. */
export type Interruption = "timeout" | "stopped";

/** Gives `work` a signal that aborts after `milliseconds`, or when `outer` does, with an `Interruption` as its reason. */
export async function withinTime<Result>(
  outer: AbortSignal,
  milliseconds: number,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const limit = new AbortController();
  const stop = (): void => limit.abort("stopped" satisfies Interruption);
  const timer = setTimeout(() => limit.abort("timeout" satisfies Interruption), milliseconds);
  // AbortSignal.any would leave a trace of every call on the node's long-lived signal.
  setMaxListeners(0, outer);
  outer.addEventListener("abort", stop);
  if (outer.aborted) stop();
  try {
    return await work(limit.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", stop);
  }
}
