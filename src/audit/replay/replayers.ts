import type { Decider } from "../../commands/decision.js";
import { capabilityCall } from "../../commands/grants/capability-call.js";
import { type GrantUse, useGrant } from "../../commands/grants/grant-use.js";
import { mintRunGrant } from "../../commands/grants/mint.js";
import { opening } from "../../commands/grants/opening.js";
import type { Inputs } from "../../commands/grants/request.js";
import { signIn } from "../../commands/identity/sign-in.js";
import { networkCall } from "../../commands/network/network-call.js";
import { type MintRequest, mintRequest } from "../../events/grants/grants.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import { approvalTreatments, isGating } from "./approval-replayers.js";
import { controlReplayers } from "./control-replayers.js";
import type { Replayer } from "./replayer.js";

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

const mintAgain = ({ data }: { data: MintRequest }, { shown }: Inputs): Decider<unknown> =>
  mintRunGrant(mintRequestOf(data), shown?.reason);

const mint: Replayer<MintType> = {
  decider: mintAgain,
  drawnId: ({ data }) => data.grant,
  owns: ({ actor, data }, earlier) =>
    isGating(earlier) ||
    (earlier.type === "RunGrantClosed" &&
      earlier.data.reason === "superseded" &&
      earlier.data.run === data.run &&
      earlier.actor.stack === actor.stack),
};

/** A request or a charge is only ever recorded with the outcome that follows it. */
export function needsOutcome(event: LedgerEvent): boolean {
  return event.type === "RequestDecided" || event.type === "BudgetCharged" || isGating(event);
}

/** That the token was genuine, and what it claimed, are recorded inputs. */
function signInAgain({ data }: LedgerEvent<"SignedIn">): Decider<unknown> {
  const { credential, fingerprint, token, expires_at: _, semantics: __, ...identity } = data;
  return signIn({ credential, fingerprint, identity, token: [token] });
}

export type UseType =
  "SandboxOpened" | "SandboxRefused" | "CapabilityCalled" | "CapabilityRefused" | "NetworkCalled" | "NetworkRefused";

/** The use of a grant that ended with this event. */
export function useOf({ data }: LedgerEvent<UseType>): GrantUse<unknown> {
  const presentation = presentationOf(data);
  if ("origin" in data)
    return networkCall(presentation, { origin: data.origin, method: data.method, entry: data.entry });
  return "sandboxes" in data ? opening(presentation, data.sandboxes) : capabilityCall(presentation, data.name);
}

const use: Replayer<UseType> = {
  decider: (outcome, inputs) => useGrant(useOf(outcome), inputs),
  usesGrant: true,
  owns: (_outcome, earlier) => needsOutcome(earlier),
};

/**
 * What replay does with each type of event.
 * - A replayer: the event ends a decision, which is made again.
 * - `leading`: it may come before an outcome in one decision, and so is not folded until it is known whose it is. An
 *   expiry is not one: a grant past its time is decided alike before and after the event.
 * - `folded`: it is a fact, or an order that only authority decides, and is taken as it stands.
 */
const treatments = {
  RunGrantMinted: mint,
  RunGrantNarrowed: mint,
  MintRefused: { decider: mintAgain, owns: (_outcome: LedgerEvent, earlier: LedgerEvent) => isGating(earlier) },
  SandboxOpened: use,
  SandboxRefused: use,
  CapabilityCalled: use,
  CapabilityRefused: use,
  NetworkCalled: use,
  NetworkRefused: use,
  SignedIn: { decider: signInAgain },
  ...controlReplayers,
  ...approvalTreatments,

  RequestDecided: "leading",
  BudgetCharged: "leading",
  RunGrantClosed: "leading",

  AgentImported: "folded",
  AgentJoined: "folded",
  AgentLeft: "folded",
  AuditQueried: "folded",
  FindingAccepted: "folded",
  FeedDeclared: "folded",
  FeedRemoved: "folded",
  FeedEnded: "folded",
  FeedRewound: "folded",
  FeedStalled: "folded",
  FeedRecovered: "folded",
  FeedSecretUsed: "folded",
  BackupRequested: "folded",
  CommandExited: "folded",
  CommandStarted: "folded",
  ControlEnded: "folded",
  ControllerRevoked: "folded",
  CredentialIssued: "folded",
  CredentialRefused: "folded",
  CredentialRevoked: "folded",
  KeysRotated: "folded",
  LeaseRequested: "folded",
  LeaseIssued: "folded",
  LeaseAbandoned: "folded",
  LeaseExtended: "folded",
  LeaseRevoked: "folded",
  LeaseWrittenOff: "folded",
  SourceSwept: "folded",
  LedgerCreated: "folded",
  LedgerExported: "folded",
  LedgerRestored: "folded",
  WitnessDisagreed: "folded",
  LedgerVerified: "folded",
  IssuerKeyCreated: "folded",
  IssuerKeysWithdrawn: "folded",
  MasterKeyRotated: "folded",
  MessageImported: "folded",
  MessageSent: "folded",
  MessagesRead: "folded",
  NodeStarted: "folded",
  NodeStopped: "folded",
  NotebookAppended: "folded",
  OpRefusalsRepeated: "folded",
  PasswordCreated: "folded",
  PasswordRevoked: "folded",
  PersonAdded: "folded",
  PersonLinked: "folded",
  PersonDisabled: "folded",
  PersonEnabled: "folded",
  SignInRefused: "folded",
  PrincipalCreated: "folded",
  PrincipalDisabled: "folded",
  PrincipalEnabled: "folded",
  ReceiptIssued: "folded",
  RefusalsRepeated: "folded",
  ReportIssued: "folded",
  RulesFired: "folded",
  RunGrantExpired: "folded",
  RunGrantRevoked: "folded",
  BulkRevocationStarted: "folded",
  BulkRevocationFinished: "folded",
  SealedValuesErased: "folded",
  SealedValuesExpired: "folded",
  PersonErased: "folded",
  UserErased: "folded",
  SeatIssued: "folded",
  SecretEchoed: "folded",
  SecretFallBackAllowed: "folded",
  SecretPolicySet: "folded",
  SecretRevoked: "folded",
  SecretUsed: "folded",
  SecretVersionStored: "folded",
  SpawnEnded: "folded",
  SpawnReady: "folded",
  SpawnStarted: "folded",
  StackFileStored: "folded",
  StackRunEnded: "folded",
  StackRunStarted: "folded",
  StacksActivated: "folded",
  StandingGrantPut: "folded",
  StandingGrantRevoked: "folded",
  TeamContested: "folded",
  TeamCreated: "folded",
  TeamModeChanged: "folded",
  TenantCreated: "folded",
  TenantResumed: "folded",
  TenantSuspended: "folded",
  TokenIssued: "folded",
  UserCreated: "folded",
} as const satisfies { readonly [Type in EventType]: Replayer<Type> | "leading" | "folded" };

/** The types of event that end a decision. */
export type OutcomeType = { [Type in EventType]: (typeof treatments)[Type] extends string ? never : Type }[EventType];

export function isLeading({ type }: LedgerEvent): boolean {
  return treatments[type] === "leading";
}

export function replayerOf({ type }: LedgerEvent): Replayer | undefined {
  const treatment = treatments[type];
  return typeof treatment === "object" ? (treatment as Replayer) : undefined;
}

/** How many of the events just before an outcome belong to its decision. */
export function ownedCount(outcome: LedgerEvent, before: readonly LedgerEvent[]): number {
  const owns = replayerOf(outcome)?.owns;
  return before.length - 1 - before.findLastIndex((earlier) => !owns?.(outcome, earlier));
}
