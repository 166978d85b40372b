import { randomUUID } from "node:crypto";
import { z } from "zod";
import { LedgerFault } from "./errors.js";
import type { Commit, StoredEvent } from "./stores/store.js";

const type = "Moved";
const seal = "moved";

const fence = z.object({
  /** The new store's description. */
  to: z.string().max(1024),
  /** Names the copy, so that only that one can be resumed. */
  transfer: z.string().max(64),
});
export type Fence = z.infer<typeof fence>;

/**
 * Ends a ledger in one store. It takes the next position, so every later append conflicts and its node reads this.
 * It is no event and is never hashed: the ledger carries on from the same root in the new store.
 */
export function fenceAt(position: number, moved: Fence): Commit {
  const id = randomUUID();
  return { position, events: [{ id, type, body: JSON.stringify({ id, type, ...moved }) }], seal, sealed: [] };
}

export function fenceIn(stored: StoredEvent | undefined): Fence | undefined {
  if (stored?.seal !== seal) return undefined;
  try {
    return fence.parse(JSON.parse(stored.body));
  } catch {
    return undefined;
  }
}

export function movedAway(position: number, { to }: Fence): LedgerFault {
  return new LedgerFault(position, `txco ledger copy moved it to ${to}; name that store with --store or TXCO_STORE`);
}
