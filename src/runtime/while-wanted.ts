import { Refused } from "../ledger/errors.js";
import type { OpContext } from "./op.js";

const authorityCheckMs = 250;

/**
 * Does long work for a caller. Its signal aborts, with a refusal as the reason, when the caller hangs up or loses the
 * authority to ask, and when `stopping` does.
 */
export async function whileWanted<Result>(
  { tenant, caller, hangUp }: OpContext,
  stopping: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const [unwanted, done] = [new AbortController(), new AbortController()];
  const endAt = (signal: AbortSignal | undefined, message: string): void => {
    const end = (): void => unwanted.abort(new Refused("unavailable", message));
    if (signal?.aborted) end();
    signal?.addEventListener("abort", end, { signal: done.signal });
  };
  endAt(hangUp?.(), "the caller hung up");
  endAt(stopping, "this node is shutting down");
  const checks = setInterval(() => {
    // A store that stumbles is no reason to throw the work away.
    tenant.ledger.admit(caller).catch((error: unknown) => {
      if (error instanceof Refused && !["store", "unavailable"].includes(error.code)) unwanted.abort(error);
    });
  }, authorityCheckMs);
  try {
    return await work(unwanted.signal);
  } catch (error) {
    throw unwanted.signal.reason ?? error;
  } finally {
    clearInterval(checks);
    done.abort();
  }
}
