// Waiting for people, as the launcher, the CLI and the MCP server all do it.

export const approvalWaitPath = "/v1/approval/wait";
export const pendingExit = 75;
/** Below the idle timeout of most load balancers. */
const pollSecondsMax = 25;
const retryMs = 250;

/** The request did not go ahead. Asking again may help after 75, and will not after 77. */
export class NotApproved extends Error {
  readonly code: string;
  readonly exitCode: number;

  constructor(
    readonly approval: string,
    readonly state: string,
  ) {
    const outcomes: Record<string, string> = {
      pending: "is still pending; ask again once it is approved, or wait for that with --wait DURATION",
      expired: "expired; ask again for a new one",
    };
    super(`this needs approval, and ${approval} ${outcomes[state] ?? `was ${state}`}`);
    this.code = state === "pending" ? "approval_required" : `approval_${state}`;
    this.exitCode = state in outcomes ? pendingExit : 77;
  }
}

export interface Polling {
  /** The approval's state, as soon as it is not pending or after `seconds`. */
  poll(id: string, seconds: number): Promise<string>;
  /** Whether the chassis is only away or busy. */
  isPassing(error: unknown): boolean;
}

export interface Waiting extends Polling {
  readonly seconds: number;
  /** The approval that holds a request back, if that is why it failed. */
  heldBy(error: unknown): string | undefined;
  /** Called once for each approval that is waited for. */
  onHeld(id: string): void;
}

/** Those who lost the chassis together must not all come back together. */
function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, retryMs * (1 + Math.random())));
}

/** The approval's state once it is decided, or `pending` at the deadline. It outlasts a restart of the chassis. */
export async function decisionOn(id: string, deadline: number, polling: Polling): Promise<string> {
  for (;;) {
    const asked = Date.now();
    const seconds = Math.min(Math.max(deadline - asked, 0) / 1000, pollSecondsMax);
    const state = await polling
      .poll(id, seconds)
      .catch((error: unknown) => (polling.isPassing(error) ? "pending" : Promise.reject(error)));
    if (state !== "pending" || Date.now() >= deadline) return state;
    if (Date.now() - asked < retryMs) await pause();
  }
}

/** Asks, and if that is held, asks again once it is approved. `again` is false the first time. */
export async function onceApproved<Answer>(
  ask: (again: boolean) => Promise<Answer>,
  waiting: Waiting,
): Promise<Answer> {
  const deadline = Date.now() + waiting.seconds * 1000;
  let id: string | undefined;
  for (;;) {
    let unanswered: unknown;
    try {
      return await ask(id !== undefined);
    } catch (error) {
      const held = waiting.heldBy(error);
      if (held === undefined) {
        if (id === undefined || !waiting.isPassing(error) || Date.now() >= deadline) throw error;
        unanswered = error;
        await pause();
      } else if (held !== id) {
        if (waiting.seconds === 0) throw new NotApproved(held, "pending");
        // A denial may have come between the last vote and this request, which then asked afresh.
        if (id !== undefined && (await decisionOn(id, 0, waiting)) === "denied") throw new NotApproved(id, "denied");
        id = held;
        waiting.onHeld(id);
      }
    }
    const state = await decisionOn(id, deadline, waiting);
    // It may have been used by the request whose answer was lost, and that must not be made twice.
    if (state === "used" && unanswered !== undefined) throw unanswered;
    // Otherwise another process that had joined it came first, and this one needs its own.
    if (state !== "approved" && state !== "used") throw new NotApproved(id, state);
  }
}

/** What work says when it starts to wait. */
export function waitingNote(id: string): string {
  return `waiting for approval ${id}; an approver runs: txco approval show ${id}`;
}

export function grantEndedNote(id: string): string {
  return `the run grant ended before ${id} was decided, or that is another's approval; --renew keeps a grant alive`;
}
