import type { Decider } from "../../commands/decision.js";
import type { Inputs } from "../../commands/grants/request.js";
import type { EventType, LedgerEvent } from "../../events/index.js";

/** How to make again the decision that ends with an event of one type. */
export interface Replayer<Type extends EventType = EventType> {
  /** The production decider, given the parameters that the event recorded. */
  decider(outcome: LedgerEvent<Type>, inputs: Inputs): Decider<unknown>;
  /** Whether it is a use of a run grant, which the grant's own checks authorize. */
  readonly usesGrant?: true;
  /** The id that the decider drew, if it draws one. */
  drawnId?(outcome: LedgerEvent<Type>): string;
  /** Whether an event of a leading type, just before the outcome and in its request, is part of this decision. */
  owns?(outcome: LedgerEvent<Type>, earlier: LedgerEvent): boolean;
}
