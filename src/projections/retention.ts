import type { SealedRef } from "../events/fields.js";
import type { LedgerEvent } from "../events/index.js";
import type { RetainedKind } from "../events/retention.js";
import type { LedgerRows } from "./ledger.js";
import type { Projection, StateOf, TablesOf } from "./projection.js";
import { keyOf } from "./table.js";

export interface RetainedValue {
  readonly id: string;
  /** Its age counts from this moment. */
  readonly since: string;
}

/** The event that ordered a value erased. */
export type Erasure = Pick<LedgerEvent, "position" | "at">;

export interface RetentionRows {
  /** The values that a retention could erase, whether or not one is set, by kind, `since` and id. */
  retainedValues: RetainedValue;
  /** By id. These are not read from the order on, although the store may hold them for a moment longer. */
  erasedValues: Erasure;
}

type Tables = TablesOf<RetentionRows & LedgerRows>;

export function erasureOf(state: StateOf<RetentionRows>, value: SealedRef | undefined): Erasure | undefined {
  return value && state.erasedValues.get(value.id);
}

/** The sealed values that an event orders erased, other than a revoked secret's. */
export function erasedBy(event: LedgerEvent): string[] {
  if (event.type === "SealedValuesExpired") return event.data.values.map(({ id }) => id);
  return event.type === "PersonErased" || event.type === "UserErased" ? event.data.values : [];
}

export function retain(
  tables: TablesOf<RetentionRows>,
  kind: RetainedKind,
  value: SealedRef | undefined,
  since: string,
): void {
  if (value !== undefined) tables.retainedValues.set(keyOf(kind, since, value.id), { id: value.id, since });
}

function orderErasure(tables: Tables, event: LedgerEvent): void {
  for (const id of erasedBy(event)) {
    tables.erasures.set(id, true);
    tables.erasedValues.set(id, { position: event.position, at: event.at });
  }
}

export const retentionTables: Projection<RetentionRows, LedgerRows> = {
  tables: ["retainedValues", "erasedValues"],
  folds: {
    MessageSent: (tables, { at, data }) => retain(tables, "messages", data.body, at),
    // Nothing vouches for `sent_at`, so a date in the future must not put the erasure off.
    MessageImported: (tables, { at, data: { body, sent_at } }) =>
      retain(tables, "messages", body, Date.parse(sent_at) < Date.parse(at) ? new Date(sent_at).toISOString() : at),
    NotebookAppended: (tables, { at, data }) => retain(tables, "notebooks", data.value, at),
    RequestDecided: (tables, { at, data }) => retain(tables, "evidence", data.rules?.evidence, at),
    SealedValuesExpired(tables, event) {
      for (const { id, since } of event.data.values) tables.retainedValues.delete(keyOf(event.data.kind, since, id));
      orderErasure(tables, event);
    },
    PersonErased: orderErasure,
    UserErased: orderErasure,
  },
};
