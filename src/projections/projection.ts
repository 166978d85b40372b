import type { EventType, LedgerEvent } from "../events/index.js";
import type { ReadableTable, Table } from "./table.js";

/** `Rows` gives the row type of each table, by the table's name. */
export type TablesOf<Rows> = { readonly [Name in keyof Rows]: Table<Rows[Name]> };
export type StateOf<Rows> = { readonly [Name in keyof Rows]: ReadableTable<Rows[Name]> };

export type Fold<Rows, Type extends EventType> = (tables: TablesOf<Rows>, event: LedgerEvent<Type>) => void;
export type Folds<Rows> = { readonly [Type in EventType]?: Fold<Rows, Type> };

/**
 * Some tables, and the folds that fill them. `Others` are the tables of other projections that the folds use.
 * A fold never authorizes: its event has already happened.
 */
export interface Projection<Own, Others = unknown> {
  readonly tables: readonly (keyof Own)[];
  readonly folds: Folds<Own & Others>;
}
