import type { EventType, LedgerEvent } from "../../events/index.js";
import { explainControl } from "./control.js";
import { explainMint } from "./mint.js";
import type { Past } from "./past.js";
import { explainPresentation } from "./presentation.js";
import type { Explanation } from "./shapes.js";

/** `events` are all of the decision's, with `outcome` last. */
export type Explainer<Type extends EventType = EventType> = (
  past: Past,
  outcome: LedgerEvent<Type>,
  events: readonly LedgerEvent[],
) => Promise<Explanation>;

/** By the type of a decision's last event. */
const explainers: { readonly [Type in EventType]?: Explainer<Type> } = {
  RunGrantMinted: explainMint,
  RunGrantNarrowed: explainMint,
  MintRefused: explainMint,
  SandboxOpened: explainPresentation,
  SandboxRefused: explainPresentation,
  CapabilityCalled: explainPresentation,
  CapabilityRefused: explainPresentation,
  ControlRequested: explainControl,
  ControlAuthorized: explainControl,
  ControlRefused: explainControl,
};

export function explainerOf({ type }: LedgerEvent): Explainer | undefined {
  return explainers[type] as Explainer | undefined;
}
