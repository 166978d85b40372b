import { onlyRow } from "./ledger.js";
import type { Projection } from "./state.js";

export interface VerificationRows {
  /** One row: the last time that the whole store was read again and passed. */
  verification: { readonly at: string; readonly size: number };
}

export const verificationTables: Projection<VerificationRows> = {
  tables: ["verification"],
  folds: {
    LedgerVerified: (tables, { at, data }) => tables.verification.set(onlyRow, { at, size: data.size }),
  },
};
