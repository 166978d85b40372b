import type { LedgerEvent } from "../../events/index.js";
import { AuditIndex, eventsPerTransactionMax } from "./audit-index.js";

/** Indexes a ledger's events, from its first, in this thread and in a temporary file. The caller closes the index. */
export async function buildIndex(events: Iterable<LedgerEvent> | AsyncIterable<LedgerEvent>): Promise<AuditIndex> {
  const index = new AuditIndex();
  try {
    for await (const event of events) {
      index.add(event);
      if (index.size % eventsPerTransactionMax === 0) index.commit();
    }
    index.commit();
    return index;
  } catch (error) {
    index.close();
    throw error;
  }
}
