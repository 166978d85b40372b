import { randomUUID } from "node:crypto";
import * as z from "zod";
import { LedgerFault } from "./errors.js";
import type { Commit, Store, StoredEvent } from "./stores/store.js";

const type = "Moved";
const commitTag = "moved";

const markingMsMax = 30_000;

const markerBody = z.object({
  /** The new store's description. */
  to: z.string().max(1024),
  /** Names the copy, so that only that one can be resumed. */
  transfer: z.string().max(64),
});
export type MovedMarker = z.infer<typeof markerBody>;

function markerAt(position: number, moved: MovedMarker): Commit {
  const id = randomUUID();
  return { position, events: [{ id, type, body: JSON.stringify({ id, type, ...moved }) }], commitTag, sealed: [] };
}

/** How many events a ledger has in this store, and the moved marker after them if there is one. */
export async function endOf(store: Store, tenant: string): Promise<{ size: number; marker: MovedMarker | undefined }> {
  const head = await store.head(tenant);
  const marker = head === 0 ? undefined : movedMarkerIn((await store.read(tenant, head - 1, 1))[0]);
  return { size: marker === undefined ? head : head - 1, marker };
}

/**
 * Ends a ledger in one store. The moved marker takes the next position, so every later append conflicts and its node reads
 * it. It is no event and is never hashed: the ledger carries on from the same root in the new store.
 * The answer is the moved marker that stands, which may be an earlier one.
 */
export async function markMoved(store: Store, tenant: string, moved: MovedMarker): Promise<MovedMarker> {
  const deadline = performance.now() + markingMsMax;
  while (performance.now() < deadline) {
    const { size, marker } = await endOf(store, tenant);
    if (marker !== undefined) return marker;
    if ((await store.append(tenant, markerAt(size, moved))) === "appended") return moved;
  }
  throw new Error(`nodes keep writing to the ledger ${tenant}; stop them, and run this again`);
}

export function movedMarkerIn(stored: StoredEvent | undefined): MovedMarker | undefined {
  if (stored?.commitTag !== commitTag) return undefined;
  try {
    return markerBody.parse(JSON.parse(stored.body));
  } catch {
    return undefined;
  }
}

export function movedAway(position: number, { to }: MovedMarker): LedgerFault {
  return new LedgerFault(position, `it has been moved to ${to}; name that store with --store or TXCO_STORE`);
}
