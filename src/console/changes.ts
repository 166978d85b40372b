import { call } from "./api.js";

const waitSeconds = 20;
/** Keeps a busy ledger readable, and a watching browser cheap for the chassis. */
const restMs = 1000;

let head: number | undefined;
let next: Promise<void> | undefined;

export function delay(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function watch(): Promise<void> {
  // A browser has six connections to a host, so a tab that nobody sees must not keep one waiting.
  do await delay(restMs);
  while (document.hidden);
  const after = head === undefined ? {} : { from: `@${head + 1}`, wait: waitSeconds };
  head = await call("audit/trace", { ...after, last: 1 }).then(
    ({ position }) => position,
    () => undefined,
  );
  next = undefined;
}

/**
 * Resolves when an answer may have changed: the ledger grew, time passed, or the chassis went away or came back. Call
 * it before asking, so that no event falls in between. All parts of the page share one connection.
 */
export function nextChange(): Promise<void> {
  next ??= watch();
  return next;
}

/** In place of `nextChange`, for a visitor who may not read the trace. */
export async function nextPoll(): Promise<void> {
  do await delay(2 * restMs);
  while (document.hidden);
}
