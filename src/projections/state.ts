import type { EventType, LedgerEvent } from "../events/index.js";
import { type AccessRows, accessTables, stage, stagingOf, unstage } from "./access.js";
import { type ControlRows, controlTables } from "./agents/controls.js";
import { type MessageRows, messageTables } from "./agents/messages.js";
import { type SpawnRows, spawnTables } from "./agents/spawns.js";
import { type TeamRows, teamTables } from "./agents/teams.js";
import { type ApprovalRows, approvalTables } from "./approvals.js";

import { type FeedRows, feedTables } from "./feeds.js";

import { type RevocationRows, revocationTables } from "./grants/revocations.js";

import { type RunGrantRows, runGrantTables } from "./grants/run-grants.js";
import { type StandingGrantRows, standingGrantTables } from "./grants/standing-grants.js";
import { type CredentialRows, credentialTables } from "./identity/credentials.js";
import { type PeopleRows, peopleTables } from "./identity/people.js";
import { type PrincipalRows, principalTables } from "./identity/principals.js";
import { type IssuerRows, issuerTables } from "./issuer.js";
import { type LeaseRows, leaseTables } from "./leases.js";
import { type LedgerRows, ledgerTables } from "./ledger.js";
import { type NotebookRows, notebookTables } from "./notebooks.js";
import type { Fold, Folds, StateOf, TablesOf } from "./projection.js";
import { type VerificationRows, verificationTables } from "./proof.js";
import { type RetentionRows, retentionTables } from "./retention.js";
import { type SecretRows, secretTables } from "./secrets.js";
import { type StackRows, stackTables } from "./stacks.js";
import type { Table } from "./table.js";
import { type WitnessRows, witnessTables } from "./witnesses.js";

/** Raise this when a row's shape or a fold's result changes: stored state of another version is rebuilt. */
export const projectionVersion = 10;

/** The row type of each table. */
interface Rows
  extends LedgerRows,
    IssuerRows,
    AccessRows,
    ApprovalRows,
    CredentialRows,
    PeopleRows,
    NotebookRows,
    RetentionRows,
    FeedRows,
    PrincipalRows,
    SecretRows,
    LeaseRows,
    StackRows,
    TeamRows,
    MessageRows,
    SpawnRows,
    ControlRows,
    VerificationRows,
    WitnessRows,
    StandingGrantRows,
    RevocationRows,
    RunGrantRows {}

const projections: readonly { readonly tables: readonly TableName[]; readonly folds: Folds<Rows> }[] = [
  ledgerTables,
  issuerTables,
  accessTables,
  approvalTables,
  credentialTables,
  peopleTables,
  notebookTables,
  retentionTables,
  feedTables,
  principalTables,
  secretTables,
  leaseTables,
  stackTables,
  teamTables,
  messageTables,
  spawnTables,
  controlTables,
  verificationTables,
  witnessTables,
  standingGrantTables,
  revocationTables,
  runGrantTables,
];

export type TableName = keyof Rows;
export type Tables = TablesOf<Rows>;
/** What deciders see: the tables, with no way to write. */
export type State = StateOf<Rows>;

export const tableNames: readonly TableName[] = projections.flatMap((projection) => projection.tables);

const foldsByType = new Map<string, Fold<Rows, EventType>[]>();
for (const [type, fold] of projections.flatMap((projection) => Object.entries(projection.folds))) {
  foldsByType.set(type, [...(foldsByType.get(type) ?? []), fold as Fold<Rows, EventType>]);
}

export function applyEvent(tables: Tables, event: LedgerEvent): void {
  const staging = stagingOf(event);
  if (staging !== undefined) {
    stage(tables, staging, event);
    return;
  }
  if (event.type === "StacksActivated") for (const _ of applyingActivation(tables, event));
  else fold(tables, event);
}

/** As `applyEvent`, with a pause after each page of the changes that were staged, which may be tens of thousands. */
export function* applyingActivation(tables: Tables, activation: LedgerEvent<"StacksActivated">): Generator<void> {
  for (const page of unstage(tables, activation)) {
    for (const staged of page) applyEvent(tables, staged);
    yield;
  }
  fold(tables, activation);
}

function fold(tables: Tables, event: LedgerEvent): void {
  for (const each of foldsByType.get(event.type) ?? []) each(tables, event);
}

/** The projections' view of untyped storage. */
export function tablesOver(open: (name: TableName) => Table<unknown>): Tables {
  return Object.fromEntries(tableNames.map((name) => [name, open(name)])) as Tables;
}
