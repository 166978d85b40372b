import { callMsMax } from "./limits.js";
import { StoreError } from "./store.js";

export class SilenceError extends Error {
  constructor() {
    super(`no answer within ${callMsMax} ms`);
  }
}

/** The server answered, and cannot be used. The message says what to do about it. */
export class UnfitServerError extends StoreError {
  constructor(message: string) {
    super("rejected", message);
  }
}

export function ignore(): void {}

/** Gives up on a server that says nothing. The caller must clean up after the work, which is left running. */
export async function bounded<Result>(work: Promise<Result>): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_resolve, reject): void => {
    // If this process was the slow one, the answer is already waiting: let it be read first.
    timer = setTimeout((): unknown => setImmediate((): void => reject(new SilenceError())), callMsMax);
  });
  try {
    return await Promise.race([work, silence]);
  } finally {
    clearTimeout(timer);
  }
}

/** Keeps only the message of a driver's error, whose other fields can hold connection settings or stored rows. */
export function remoteFailure(outcome: StoreError["outcome"], description: string, error: unknown): StoreError {
  if (error instanceof StoreError) return error;
  // A host with several addresses fails with a code and no message.
  const { message, code } = error as NodeJS.ErrnoException;
  return new StoreError(outcome, `${description} failed: ${message || code}`);
}

export function openFailure(error: unknown): StoreError {
  if (error instanceof UnfitServerError) return error;
  const problem = (error as Error).message.replace(/[.\s]+$/, "");
  return new StoreError("rejected", `${problem}. Check the store's URL, and that the server is running.`);
}
