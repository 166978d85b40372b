import { setImmediate as afterOtherWork } from "node:timers/promises";

const sliceMs = 8;

/** For long work on the thread that serves. Await the answered function often, and other requests get their turns. */
export function pacing(): () => Promise<void> {
  let sliceBegan = performance.now();
  return async () => {
    if (performance.now() - sliceBegan < sliceMs) return;
    await afterOtherWork();
    sliceBegan = performance.now();
  };
}
