import { endBySignal, endingSignals } from "./signals.js";

/** Does work of several steps to its end. A signal that arrives meanwhile takes effect afterwards, a second at once. */
export async function uninterrupted<Result>(work: () => Promise<Result>): Promise<Result> {
  const signals = endingSignals();
  let heard: NodeJS.Signals | undefined;
  const defer = (signal: NodeJS.Signals): void => {
    if (heard !== undefined) endBySignal(signal);
    heard = signal;
  };
  for (const signal of signals) process.on(signal, defer);
  try {
    return await work();
  } finally {
    for (const signal of signals) process.off(signal, defer);
    // Waiting for the exit lets a failure be reported first.
    if (heard !== undefined) process.once("exit", endBySignal.bind(undefined, heard));
  }
}
