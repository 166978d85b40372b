import type { Fingerprint, SealedRef } from "../events/fields.js";
import type { Projection, StateOf } from "./projection.js";
import { keyOf, required } from "./table.js";

export interface NotebookName {
  readonly namespace: string;
  readonly notebook: string;
}

export interface NotebookEntry {
  readonly seq: number;
  /** Whole seconds as milliseconds, and never before the entry ahead of it, so that a time can be searched for. */
  readonly at: number;
  readonly type: string;
  readonly value?: SealedRef | undefined;
}

export interface NotebookRows {
  /** Each notebook's newest entry. */
  notebooks: NotebookEntry;
  notebookEntries: NotebookEntry;
  /** These two hold an entry's `seq`. */
  notebookEntriesByType: number;
  notebookEntriesByKey: number;
}

type State = StateOf<NotebookRows>;

export function notebookKey({ namespace, notebook }: NotebookName, ...rest: (string | number)[]): string {
  return keyOf(namespace, notebook, ...rest);
}

export function lastSeq(state: State, name: NotebookName): number {
  return state.notebooks.get(notebookKey(name))?.seq ?? 0;
}

export function entryAt(state: State, name: NotebookName, seq: number): NotebookEntry {
  return required(state.notebookEntries, notebookKey(name, seq));
}

export function entryWithKey(state: State, name: NotebookName, { keys, mac }: Fingerprint): NotebookEntry | undefined {
  const seq = state.notebookEntriesByKey.get(notebookKey(name, keys, mac));
  return seq === undefined ? undefined : entryAt(state, name, seq);
}

export const notebookTables: Projection<NotebookRows> = {
  tables: ["notebooks", "notebookEntries", "notebookEntriesByType", "notebookEntriesByKey"],
  folds: {
    NotebookAppended(tables, { at, data }) {
      const { seq, entry_type: type, value, object_key: key } = data;
      const second = Math.floor(Date.parse(at) / 1000) * 1000;
      const entry = { seq, at: Math.max(second, tables.notebooks.get(notebookKey(data))?.at ?? 0), type, value };
      tables.notebooks.set(notebookKey(data), entry);
      tables.notebookEntries.set(notebookKey(data, seq), entry);
      tables.notebookEntriesByType.set(notebookKey(data, type, seq), seq);
      if (key !== undefined) tables.notebookEntriesByKey.set(notebookKey(data, key.keys, key.mac), seq);
    },
  },
};
