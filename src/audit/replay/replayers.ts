import { authorized } from "../../commands/authority.js";
import type { Decider } from "../../commands/decision.js";
import { callCapability } from "../../commands/grants/capability-call.js";
import { mintRunGrant } from "../../commands/grants/mint.js";
import { openSandboxes } from "../../commands/grants/opening.js";
import type { Inputs } from "../../commands/grants/request.js";
import { type MintRequest, mintRequest } from "../../events/grants/grants.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import { controlReplayers } from "./control-replayers.js";

/** How to make again the decision that ends with an event of one type. */
export interface Replayer<Type extends EventType = EventType> {
  /** The production decider, given the parameters that the event recorded. */
  decider(outcome: LedgerEvent<Type>, inputs: Inputs): Decider<unknown>;
  /** The id that the decider drew, if it draws one. */
  drawnId?(outcome: LedgerEvent<Type>): string;
  /** Whether an event of a leading type, just before the outcome and in its request, is part of this decision. */
  owns?(outcome: LedgerEvent<Type>, earlier: LedgerEvent): boolean;
}

type MintType = "RunGrantMinted" | "RunGrantNarrowed";

const mintFields = Object.keys(mintRequest.shape) as (keyof MintRequest)[];

export function mintRequestOf(recorded: MintRequest): MintRequest {
  const request: Partial<Record<keyof MintRequest, unknown>> = {};
  for (const field of mintFields) request[field] = recorded[field];
  return request as MintRequest;
}

export function presentationOf({ grant, via, token_id, exec }: Presentation): Presentation {
  return { grant, via, token_id, exec };
}

const mintAgain = ({ data }: { data: MintRequest }): Decider<unknown> => authorized(mintRunGrant(mintRequestOf(data)));

const mint: Replayer<MintType> = {
  decider: mintAgain,
  drawnId: ({ data }) => data.grant,
  owns: ({ actor, data }, earlier) =>
    earlier.type === "RunGrantClosed" &&
    earlier.data.reason === "superseded" &&
    earlier.data.run === data.run &&
    earlier.actor.stack === actor.stack,
};

/** A request or a charge is only ever recorded with the outcome that follows it. */
export function needsOutcome({ type }: LedgerEvent): boolean {
  return type === "RequestDecided" || type === "BudgetCharged";
}

const opening: Replayer<"SandboxOpened" | "SandboxRefused"> = {
  decider: ({ data }, inputs) =>
    openSandboxes({ presentation: presentationOf(data), sandboxes: data.sandboxes }, inputs),
  owns: (_outcome, earlier) => needsOutcome(earlier),
};

const call: Replayer<"CapabilityCalled" | "CapabilityRefused"> = {
  decider: ({ data }, inputs) => callCapability(presentationOf(data), data.name, inputs),
  owns: (_outcome, earlier) => needsOutcome(earlier),
};

/** By the type of a decision's last event. */
const replayers: { readonly [Type in EventType]?: Replayer<Type> } = {
  RunGrantMinted: mint,
  RunGrantNarrowed: mint,
  MintRefused: { decider: mintAgain },
  SandboxOpened: opening,
  SandboxRefused: opening,
  CapabilityCalled: call,
  CapabilityRefused: call,
  ...controlReplayers,
};

/**
 * The events that may come before an outcome in one decision, and so are not folded until it is known whose they are.
 * An expiry is not one: a grant past its time is decided alike before and after the event.
 */
export const leadingTypes: ReadonlySet<EventType> = new Set(["RequestDecided", "BudgetCharged", "RunGrantClosed"]);

export function replayerOf({ type }: LedgerEvent): Replayer | undefined {
  return replayers[type] as Replayer | undefined;
}

/** How many of the events just before an outcome belong to its decision. */
export function ownedCount(outcome: LedgerEvent, before: readonly LedgerEvent[]): number {
  const owns = replayerOf(outcome)?.owns;
  return before.length - 1 - before.findLastIndex((earlier) => !owns?.(outcome, earlier));
}
