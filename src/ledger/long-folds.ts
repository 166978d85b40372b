import { setImmediate as nextTurn } from "node:timers/promises";
import type { LedgerEvent } from "../events/index.js";
import { applyEvent, applyingActivation, type Tables } from "../projections/state.js";

type LongFold = LedgerEvent<"StacksActivated">;

/** Whether folding this event in one go could hold up other tenants. */
export function isLongFold(event: LedgerEvent): event is LongFold {
  return event.type === "StacksActivated" && event.data.staging !== undefined;
}

/** `overlay` is half folded between the turns, so nothing else may read it. */
export async function foldOverTurns(overlay: Tables, events: readonly LedgerEvent[]): Promise<void> {
  for (const event of events) {
    if (isLongFold(event)) for (const _ of applyingActivation(overlay, event)) await nextTurn();
    else applyEvent(overlay, event);
  }
}
