import type { EventType, LedgerEvent } from "../../events/index.js";
import type { OutcomeType } from "../replay/replayers.js";
import { explainRefusedCaller, explainVote } from "./approvals.js";
import { explainControl } from "./control.js";
import { explainUse } from "./grant-use.js";
import { explainMint } from "./mint.js";
import type { Past } from "./past.js";
import type { Explanation } from "./shapes.js";
import { explainSignIn } from "./sign-in.js";

/** `events` are all of the decision's, with `outcome` last. */
export type Explainer<Type extends EventType = EventType> = (
  past: Past,
  outcome: LedgerEvent<Type>,
  events: readonly LedgerEvent[],
) => Promise<Explanation>;

type ExplainedType = OutcomeType | "CredentialRefused" | "SignInRefused";

/** By the type of a decision's last event. */
const explainers: { readonly [Type in ExplainedType]: Explainer<Type> | undefined } = {
  RunGrantMinted: explainMint,
  RunGrantNarrowed: explainMint,
  MintRefused: explainMint,
  SandboxOpened: explainUse,
  SandboxRefused: explainUse,
  CapabilityCalled: explainUse,
  CapabilityRefused: explainUse,
  NetworkCalled: explainUse,
  NetworkRefused: explainUse,
  CredentialRefused: explainRefusedCaller,
  SignedIn: explainSignIn,
  SignInRefused: explainSignIn,
  ApprovalVoted: explainVote,
  // The vote before it is the decision.
  ApprovalGranted: undefined,
  ApprovalDenied: explainVote,
  ControlRequested: explainControl,
  // A claim only says which watcher will decide.
  ControlClaimed: undefined,
  ControlAuthorized: explainControl,
  ControlRefused: explainControl,
};

export function explainerOf({ type }: LedgerEvent): Explainer | undefined {
  return explainers[type as ExplainedType] as Explainer | undefined;
}
