import type { EventData } from "../events/index.js";
import { onlyRow } from "./ledger.js";
import type { Projection, StateOf } from "./projection.js";

/** A token ends with its grant, which lasts a day at most. The rest is for clocks that differ. */
const retiredKeyMs = 86_400_000 + 10 * 60_000;
/** Verifiers refuse a set that is too large. */
const retiredKeysMax = 50;
/** The key that signs, and the one that the next rotation starts. */
const activeKeysWanted = 2;

export type IssuerKey = EventData<"IssuerKeyCreated">;

export interface RetiredKey extends IssuerKey {
  /** When every token that it signed has expired, in epoch milliseconds. */
  readonly until: number;
}

export interface IssuerKeys {
  /** The first signs. */
  readonly active: readonly IssuerKey[];
  /** Newest first. */
  readonly retired: readonly RetiredKey[];
}

export interface IssuerRows {
  /** One row, from the tenant's first use as an issuer. */
  issuer: IssuerKeys;
}

type State = StateOf<IssuerRows>;

const noKeys: IssuerKeys = { active: [], retired: [] };

export function isIssuer(state: State): boolean {
  return state.issuer.get(onlyRow) !== undefined;
}

export function publishedAt({ active, retired }: IssuerKeys, now: number): IssuerKeys {
  return { active, retired: retired.filter(({ until }) => until > now) };
}

export function issuerKeys(state: State, now: number): IssuerKeys {
  return publishedAt(state.issuer.get(onlyRow) ?? noKeys, now);
}

export function lacksIssuerKey(state: State): boolean {
  return (state.issuer.get(onlyRow) ?? noKeys).active.length < activeKeysWanted;
}

export const issuerTables: Projection<IssuerRows> = {
  tables: ["issuer"],
  folds: {
    IssuerKeyCreated(tables, { at, data }) {
      const { active, retired } = issuerKeys(tables, Date.parse(at));
      tables.issuer.set(onlyRow, { active: [...active, data], retired });
    },
    KeysRotated(tables, { at }) {
      const now = Date.parse(at);
      const { active, retired } = issuerKeys(tables, now);
      const [signing, ...waiting] = active;
      if (signing === undefined) return;
      const kept = [{ ...signing, until: now + retiredKeyMs }, ...retired].slice(0, retiredKeysMax);
      tables.issuer.set(onlyRow, { active: waiting, retired: kept });
    },
    IssuerKeysWithdrawn: (tables) => tables.issuer.set(onlyRow, noKeys),
  },
};
