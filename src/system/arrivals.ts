import { setImmediate as nextTurn } from "node:timers/promises";

/** A steady stream of new connections delays each commit by this, and by the turn that is then under way. */
const waitMsMax = 40;

// The event loop belongs to the process, and so does this.
let accepted = false;
let waiting: Promise<void> | undefined;

export function noteConnection(): void {
  accepted = true;
}

/**
 * Resolves once the requests that have already reached this process have been read. Node accepts one connection in each
 * turn of its loop, so a burst of them needs as many turns, which are short only while no commit is started in them.
 */
export function afterArrivals(): Promise<void> {
  waiting ??= turnUntilQuiet();
  return waiting;
}

async function turnUntilQuiet(): Promise<void> {
  const deadline = performance.now() + waitMsMax;
  await nextTurn();
  while (accepted && performance.now() < deadline) {
    accepted = false;
    await nextTurn();
  }
  waiting = undefined;
}
