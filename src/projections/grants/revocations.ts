import type { Actor } from "../../events/fields.js";
import type { Suspect } from "../../events/grants/grants.js";
import { onlyRow } from "../ledger.js";
import type { Projection, StateOf } from "../projection.js";

/** A bulk revocation that has started and not finished. */
export interface Revocation {
  readonly id: string;
  readonly suspect: Suspect;
  /** It covers only the grants that were minted before this. */
  readonly position: number;
  readonly startedAt: number;
  readonly actor: Actor;
  readonly rid: string;
}

export interface RevocationRows {
  /** One row, since every use of a grant reads it, and it is nearly always empty. */
  revocations: readonly Revocation[];
}

const none: readonly Revocation[] = [];

export function revocationsUnderWay(state: StateOf<RevocationRows>): readonly Revocation[] {
  return state.revocations.get(onlyRow) ?? none;
}

export const revocationTables: Projection<RevocationRows> = {
  tables: ["revocations"],
  folds: {
    BulkRevocationStarted(tables, { position, at, actor, rid, data: { revocation: id, ...suspect } }) {
      const started = { id, suspect, position, startedAt: Date.parse(at), actor, rid };
      tables.revocations.set(onlyRow, [...revocationsUnderWay(tables), started]);
    },
    BulkRevocationFinished(tables, { data }) {
      tables.revocations.set(
        onlyRow,
        revocationsUnderWay(tables).filter(({ id }) => id !== data.revocation),
      );
    },
  },
};
