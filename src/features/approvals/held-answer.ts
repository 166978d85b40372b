import { pendingPerRequesterMax } from "../../commands/approvals/gate.js";
import type { Denied } from "../../commands/grants/grant-use.js";
import { shownBytesMax } from "../../events/approvals.js";

export interface HeldAnswer {
  readonly status: number;
  readonly headers?: Record<string, string>;
  readonly error: { readonly code: string; readonly message: string; readonly approval?: string | undefined };
}

/** What work is told when approvals stop it and it can do something about that. Any other refusal says nothing. */
export function heldAnswer({ reason, approval }: Denied): HeldAnswer | undefined {
  if (reason === "approval_required") {
    const message = `this needs approval; ask again once ${approval} is approved`;
    return { status: 409, error: { code: reason, message, approval } };
  }
  if (reason === "too_many_approvals") {
    const message = `this needs approval, and its requester has ${pendingPerRequesterMax} pending already`;
    // Only people can make room, so clients must not wait this out as they do a rate.
    return { status: 429, headers: { "retry-after": "300" }, error: { code: "too_many", message } };
  }
  if (reason !== "too_large_to_show") return undefined;
  const message = `this needs approval, and approvers can be shown an input or body of at most ${shownBytesMax} bytes`;
  return { status: 413, error: { code: "too_large", message } };
}
