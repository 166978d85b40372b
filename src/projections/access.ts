import type { EventType, LedgerEvent } from "../events/index.js";
import { onlyRow } from "./ledger.js";
import type { Projection, TablesOf } from "./projection.js";
import { keyOf } from "./table.js";

export interface AccessRows {
  /** One row: the position of the last event that an apply's changes depend on. */
  accessRevision: number;
  /** The events that wait for an activation, by staging id and position. */
  stagedEvents: LedgerEvent;
}

type Tables = TablesOf<AccessRows>;

/** The staging id of an event that does nothing until an activation names it. */
export function stagingOf({ data }: LedgerEvent): string | undefined {
  return "staged" in data ? data.staged : undefined;
}

/** A staged event as it takes effect, at the time of its activation. */
export function takingEffect(staged: LedgerEvent, activation: LedgerEvent): LedgerEvent {
  return { ...staged, at: activation.at, data: { ...staged.data, staged: undefined } } as LedgerEvent;
}

export function stage(tables: Tables, staging: string, event: LedgerEvent): void {
  tables.stagedEvents.set(keyOf(staging, event.position), event);
}

/** The events that this activation makes effective. It has overtaken every other staging, so those are dropped. */
export function unstage(tables: Tables, activation: LedgerEvent<"StacksActivated">): LedgerEvent[] {
  return tables.stagedEvents.scan().flatMap(([key, event]) => {
    tables.stagedEvents.delete(key);
    return stagingOf(event) === activation.data.staging ? takingEffect(event, activation) : [];
  });
}

const revising = [
  "PrincipalCreated",
  "UserCreated",
  "StandingGrantPut",
  "StandingGrantRevoked",
  "SecretPolicySet",
  "SecretRevoked",
  "SecretVersionStored",
  "StacksActivated",
] as const satisfies readonly EventType[];

const revise = (tables: Tables, { position }: LedgerEvent): void => tables.accessRevision.set(onlyRow, position);

export const accessTables: Projection<AccessRows> = {
  tables: ["accessRevision", "stagedEvents"],
  folds: Object.fromEntries(revising.map((type) => [type, revise])),
};
