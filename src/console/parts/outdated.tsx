import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { call } from "../api.js";
import { nextChange } from "../changes.js";
import { askAgain } from "../route.js";
import { useLoaded } from "../use-answer.js";

/** Reading the ledger adds these, and they change no answer. */
const readings = ["AuditQueried", "ReportIssued", "ReceiptIssued", "LedgerExported", "LedgerVerified"];

function Since({ position }: { position: number }): VNode | null {
  const read = useRef({ upTo: position, changed: false }).current;
  const hasChanged = async (signal: AbortSignal): Promise<boolean> => {
    for (let more = true; more && !read.changed; ) {
      const { items, next } = await call("audit/trace", { from: `@${read.upTo + 1}`, limit: 50 }, signal);
      read.changed = items.some(({ type }) => !readings.includes(type));
      read.upTo = items.at(-1)?.position ?? read.upTo;
      more = next !== undefined;
    }
    return read.changed;
  };
  const { data: changed, error } = useLoaded(position, hasChanged, !read.changed ? nextChange : undefined);
  if (!changed && error === undefined) return null;
  return (
    <p class="warning outdated" role="status">
      This answer ends at event @{position}, and{" "}
      {changed ? "more has happened since" : "the chassis cannot say what has happened since"}.
      <button type="button" onClick={askAgain}>
        Update
      </button>
    </p>
  );
}

/** Says so once the ledger has moved past an answer that does not follow it. */
export function Outdated({ of: { position } }: { of: { position: number } }): VNode {
  return <Since key={position} position={position} />;
}
