import { systemTenant } from "../events/names.js";
import type { Projection, StateOf, TablesOf } from "./projection.js";
import { required } from "./table.js";

export interface LedgerFacts {
  readonly id: string;
  readonly tenant: string;
  /** Starts at 1. Each commit's tag covers it. */
  readonly epoch: number;
  /** The key set that protects new commits, values and tokens. */
  readonly keys: string;
  readonly suspended: boolean;
  /** Absent until a restore gives the ledger a new one. */
  readonly origin?: string | undefined;
  /** In `_system`, once the master key has been rotated: the id of the one that counts. */
  readonly masterKey?: string;
}

export interface TenantEntry {
  readonly name: string;
  readonly ledger: string;
  readonly createdAt: string;
}

export interface LedgerRows {
  /** One row. */
  ledger: LedgerFacts;
  /** By name, in `_system`. */
  tenants: TenantEntry;
  /** By the id of a sealed value whose erasure is ordered and not yet recorded as done. */
  erasures: true;
}

type State = StateOf<LedgerRows>;
type Tables = TablesOf<LedgerRows>;

export const onlyRow = "";

export function ledgerFacts(state: State): LedgerFacts {
  return required(state.ledger, onlyRow);
}

function amend(tables: Tables, change: Partial<LedgerFacts>): void {
  tables.ledger.set(onlyRow, { ...ledgerFacts(tables), ...change });
}

export const ledgerTables: Projection<LedgerRows> = {
  tables: ["ledger", "tenants", "erasures"],
  folds: {
    LedgerCreated(tables, { tenant, data }) {
      tables.ledger.set(onlyRow, { id: data.ledger, tenant, epoch: 1, keys: data.keys, suspended: false });
    },
    LedgerRestored: (tables, { tenant, data }) =>
      amend(tables, {
        epoch: data.epoch,
        suspended: tenant !== systemTenant,
        ...(data.origin && { origin: data.origin.name }),
      }),
    KeysRotated: (tables, { data }) => amend(tables, { keys: data.keys }),
    MasterKeyRotated: (tables, { data }) => amend(tables, { masterKey: data.master_key }),
    TenantSuspended: (tables) => amend(tables, { suspended: true }),
    TenantResumed: (tables) => amend(tables, { suspended: false }),
    TenantCreated(tables, { at, data }) {
      tables.tenants.set(data.name, { ...data, createdAt: at });
    },
    SealedValuesErased(tables, { data }) {
      for (const id of data.values) tables.erasures.delete(id);
    },
  },
};
