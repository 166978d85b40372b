import type { EventData, LedgerEvent } from "../events/index.js";
import { onlyRow } from "./ledger.js";
import type { Projection } from "./projection.js";
import { keyOf } from "./table.js";

export interface Restore {
  /** Of the LedgerRestored event. What once stood there and after it was abandoned. */
  readonly position: number;
  readonly at?: string | undefined;
  /** How many events the abandoned history had, if the restoring node knew. */
  readonly abandoned_size?: number | undefined;
}

export interface VerificationRows {
  /** One row: the last time that the whole store was read again and passed. */
  verification: { readonly at: string; readonly size: number };
  /** By position. They lead someone who kept an old checkpoint key to the current one, through restores too. */
  rotations: EventData<"KeysRotated">;
  /** By position. */
  restores: Restore;
}

export function restoreOf({ position, at, data }: LedgerEvent<"LedgerRestored">): Restore {
  return { position, at, abandoned_size: data.abandoned?.size };
}

/** The change of verifier key that an event makes, if any. */
export function keyChangeIn(event: LedgerEvent): EventData<"KeysRotated"> | undefined {
  if (event.type === "KeysRotated") return event.data;
  const origin = event.type === "LedgerRestored" ? event.data.origin : undefined;
  return origin && { keys: origin.keys, checkpoint_key: origin.checkpoint_key, endorsement: origin.endorsement };
}

export const verificationTables: Projection<VerificationRows> = {
  tables: ["verification", "rotations", "restores"],
  folds: {
    LedgerVerified: (tables, { at, data }) => tables.verification.set(onlyRow, { at, size: data.size }),
    KeysRotated: (tables, { position, data }) => tables.rotations.set(keyOf(position), data),
    LedgerRestored(tables, event) {
      const change = keyChangeIn(event);
      tables.restores.set(keyOf(event.position), restoreOf(event));
      if (change !== undefined) tables.rotations.set(keyOf(event.position), change);
    },
  },
};
