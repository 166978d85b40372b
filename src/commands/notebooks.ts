import type { Fingerprint, SealedRef } from "../events/fields.js";
import {
  entryAt,
  entryWithKey,
  lastSeq,
  type NotebookEntry,
  type NotebookName,
  notebookKey,
} from "../projections/notebooks.js";
import type { State } from "../projections/state.js";
import { rows } from "../projections/table.js";
import { authorize } from "./authority.js";
import { accept, type Decider, reply } from "./decision.js";

export interface NewEntry {
  readonly type: string;
  readonly value: SealedRef | undefined;
  /** The object key under the current keys, and under every key set that an earlier entry may have used. */
  readonly key: { readonly current: Fingerprint; readonly all: readonly Fingerprint[] } | undefined;
}

export function appendEntry(
  name: NotebookName,
  { type, value, key }: NewEntry,
): Decider<{ entry: NotebookEntry; existed: boolean }> {
  return (state, { actor, now }) => {
    const closed = authorize(state, actor, { verb: "append", namespace: name.namespace }, now);
    if (closed !== undefined) return closed;
    const [first] = (key?.all ?? []).flatMap((fingerprint) => entryWithKey(state, name, fingerprint) ?? []);
    if (first !== undefined) return reply({ entry: first, existed: true });
    const seq = lastSeq(state, name) + 1;
    const data = { ...name, seq, entry_type: type, value, object_key: key?.current };
    return accept([{ type: "NotebookAppended", data }], (after) => ({
      entry: entryAt(after, name, seq),
      existed: false,
    }));
  };
}

export interface EntryFilter {
  readonly after: number;
  readonly since: number | undefined;
  readonly until: number | undefined;
  readonly type: string | undefined;
  readonly tail: number | undefined;
  readonly limit: number;
}

/** The matching entries, oldest first. The work follows the page's size, not the notebook's. */
export function readEntries(
  name: NotebookName,
  { after, since, until, type, tail, limit }: EntryFilter,
): Decider<{ entries: NotebookEntry[]; more: boolean }> {
  return (state) => {
    const above = Math.max(after, since === undefined ? 0 : countWhile(state, name, (at) => at < since));
    const last = until === undefined ? lastSeq(state, name) : countWhile(state, name, (at) => at <= until);
    const within = type === undefined ? [] : [type];
    const range = {
      prefix: `${notebookKey(name, ...within)} `,
      after: notebookKey(name, ...within, tail === undefined ? above : last + 1),
      reverse: tail !== undefined,
      limit: tail ?? limit + 1,
    };
    const scanned =
      type === undefined
        ? rows(state.notebookEntries, range)
        : rows(state.notebookEntriesByType, range).map((seq) => entryAt(state, name, seq));
    const matching = scanned.filter(({ seq }) => seq > above && seq <= last).sort((a, b) => a.seq - b.seq);
    return reply({ entries: matching.slice(0, limit), more: matching.length > limit });
  };
}

/** How many entries, from the first, have a time that passes `early`. */
function countWhile(state: State, name: NotebookName, early: (at: number) => boolean): number {
  let [low, high] = [0, lastSeq(state, name)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (early(entryAt(state, name, middle).at)) low = middle;
    else high = middle - 1;
  }
  return low;
}
