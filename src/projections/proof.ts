import type { EventData } from "../events/index.js";
import { onlyRow } from "./ledger.js";
import type { Projection } from "./projection.js";
import { keyOf } from "./table.js";

export interface VerificationRows {
  /** One row: the last time that the whole store was read again and passed. */
  verification: { readonly at: string; readonly size: number };
  /** By position. They lead someone who kept an old checkpoint key to the current one. */
  rotations: EventData<"KeysRotated">;
}

export const verificationTables: Projection<VerificationRows> = {
  tables: ["verification", "rotations"],
  folds: {
    LedgerVerified: (tables, { at, data }) => tables.verification.set(onlyRow, { at, size: data.size }),
    KeysRotated: (tables, { position, data }) => tables.rotations.set(keyOf(position), data),
  },
};
