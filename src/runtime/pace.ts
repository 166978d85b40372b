import type { Sliced } from "../rules/index.js";

// All the long work on the thread that serves shares one slice in each turn of the event loop. So other requests wait
// no longer for a hundred jobs than for one.
const sliceMs = 4;
const wokenPerTurnMax = 64;

const waiting: (() => void)[] = [];
let sliceBegan: number | undefined;

/** Ask just before a piece of long work, and if so await `nextSlice` first. */
export function sliceIsSpent(): boolean {
  if (sliceBegan === undefined) {
    sliceBegan = performance.now();
    setImmediate(endSlice);
  }
  return performance.now() - sliceBegan >= sliceMs;
}

/** Jobs are given their slices in the order in which they asked. */
export function nextSlice(): Promise<void> {
  sliceIsSpent();
  return new Promise((resolve) => waiting.push(resolve));
}

function endSlice(): void {
  sliceBegan = undefined;
  // Each job has a callback of its own, so that it has run by the time that the next one looks at the clock.
  for (let job = 1; job < Math.min(waiting.length, wokenPerTurnMax); job++) setImmediate(wakeOne);
  wakeOne();
}

function wakeOne(): void {
  if (waiting.length > 0 && !sliceIsSpent()) waiting.shift()?.();
}

/** Await the answered function often during long work. It rejects once `signal` has aborted. */
export function pacing(signal?: AbortSignal): () => Promise<void> {
  return async () => {
    if (sliceIsSpent()) await nextSlice();
    signal?.throwIfAborted();
  };
}

export async function inSlices<Result>(work: Sliced<Result>, signal?: AbortSignal): Promise<Result> {
  for (;;) {
    if (sliceIsSpent()) await nextSlice();
    signal?.throwIfAborted();
    const step = work.next();
    if (step.done) return step.value;
  }
}
