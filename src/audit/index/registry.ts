import type { EventType, LedgerEvent } from "../../events/index.js";

/**
 * `access`: it changes who may have what. `runs`: it bears on a run grant's life or on a hand-over.
 * `refusal`: `trace --verdict refuse` finds it.
 */
type Concern = "access" | "runs" | "refusal";

/** What the index does with each type of event, besides posting it under its actor and its common fields. */
const registry = {
  LedgerCreated: [],
  LedgerRestored: ["runs"],
  BackupRequested: [],
  KeysRotated: [],
  MasterKeyRotated: [],
  SealedValuesErased: [],
  TenantCreated: [],
  TenantSuspended: [],
  TenantResumed: [],
  NodeStarted: [],
  NodeStopped: [],
  CredentialIssued: ["access"],
  CredentialRevoked: ["access", "runs"],
  CredentialRefused: ["refusal"],
  OpRefusalsRepeated: ["refusal"],
  PersonAdded: ["access"],
  PersonLinked: [],
  PersonDisabled: ["access"],
  PersonEnabled: ["access"],
  SignedIn: ["access"],
  SignInRefused: ["refusal"],
  PrincipalCreated: ["access"],
  UserCreated: ["access"],
  PrincipalDisabled: ["access"],
  PrincipalEnabled: ["access"],
  PasswordCreated: [],
  PasswordRevoked: [],
  SecretVersionStored: ["access"],
  SecretPolicySet: ["access"],
  SecretRevoked: ["access"],
  SecretFallBackAllowed: [],
  SecretUsed: ["runs"],
  StackFileStored: ["access"],
  StacksActivated: ["access"],
  StandingGrantPut: ["access"],
  StandingGrantRevoked: ["access"],
  RunGrantMinted: ["runs"],
  RunGrantNarrowed: ["runs"],
  MintRefused: ["refusal"],
  RunGrantClosed: ["runs"],
  RunGrantRevoked: ["runs"],
  RunGrantExpired: ["runs"],
  TokenIssued: ["runs"],
  RequestDecided: ["runs"],
  BudgetCharged: ["runs"],
  SandboxOpened: ["runs"],
  SandboxRefused: ["runs", "refusal"],
  CapabilityCalled: ["runs"],
  CapabilityRefused: ["runs", "refusal"],
  RefusalsRepeated: ["refusal"],
  TeamCreated: [],
  TeamModeChanged: [],
  TeamContested: [],
  SeatIssued: [],
  AgentJoined: [],
  AgentImported: [],
  ControllerRevoked: [],
  AgentLeft: [],
  MessageSent: [],
  MessageImported: [],
  MessagesRead: [],
  SpawnStarted: [],
  SpawnReady: [],
  SpawnEnded: [],
  ControlRequested: [],
  ControlClaimed: [],
  ControlAuthorized: [],
  ControlRefused: ["refusal"],
  ControlEnded: [],
  CommandStarted: [],
  CommandExited: [],
  NotebookAppended: [],
  AuditQueried: [],
  LedgerVerified: [],
  LedgerExported: [],
  ReceiptIssued: [],
  ReportIssued: [],
  StackRunStarted: ["runs"],
  RulesFired: [],
  StackRunEnded: [],
} as const satisfies Record<EventType, readonly Concern[]>;

export type EventOf<Of extends Concern> = LedgerEvent<
  { [Type in EventType]: Of extends (typeof registry)[Type][number] ? Type : never }[EventType]
>;

export function concerns<Of extends Concern>(concern: Of, event: LedgerEvent): event is LedgerEvent & EventOf<Of> {
  return (registry[event.type] as readonly Concern[]).includes(concern);
}
