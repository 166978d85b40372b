import { randomUUID } from "node:crypto";
import { z } from "zod";
import { LedgerFault } from "./errors.js";
import type { Commit, Store, StoredEvent } from "./stores/store.js";

const type = "Moved";
const seal = "moved";

const fencingMsMax = 30_000;

const fenceBody = z.object({
  /** The new store's description. */
  to: z.string().max(1024),
  /** Names the copy, so that only that one can be resumed. */
  transfer: z.string().max(64),
});
export type Fence = z.infer<typeof fenceBody>;

function fenceAt(position: number, moved: Fence): Commit {
  const id = randomUUID();
  return { position, events: [{ id, type, body: JSON.stringify({ id, type, ...moved }) }], seal, sealed: [] };
}

/** How many events a ledger has in this store, and the fence after them if there is one. */
export async function endOf(store: Store, tenant: string): Promise<{ size: number; fence: Fence | undefined }> {
  const head = await store.head(tenant);
  const fence = head === 0 ? undefined : fenceIn((await store.read(tenant, head - 1, 1))[0]);
  return { size: fence === undefined ? head : head - 1, fence };
}

/**
 * Ends a ledger in one store. The fence takes the next position, so every later append conflicts and its node reads
 * it. It is no event and is never hashed: the ledger carries on from the same root in the new store.
 * The answer is the fence that stands, which may be an earlier one.
 */
export async function fenceOff(store: Store, tenant: string, moved: Fence): Promise<Fence> {
  const deadline = performance.now() + fencingMsMax;
  while (performance.now() < deadline) {
    const { size, fence } = await endOf(store, tenant);
    if (fence !== undefined) return fence;
    if ((await store.append(tenant, fenceAt(size, moved))) === "appended") return moved;
  }
  throw new Error(`nodes keep writing to the ledger ${tenant}; stop them, and run this again`);
}

export function fenceIn(stored: StoredEvent | undefined): Fence | undefined {
  if (stored?.seal !== seal) return undefined;
  try {
    return fenceBody.parse(JSON.parse(stored.body));
  } catch {
    return undefined;
  }
}

export function movedAway(position: number, { to }: Fence): LedgerFault {
  return new LedgerFault(position, `it has been moved to ${to}; name that store with --store or TXCO_STORE`);
}
