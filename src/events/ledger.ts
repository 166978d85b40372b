import { z } from "zod";
import { event, keySetId } from "./fields.js";
import { idOf, tenantName, text } from "./names.js";

export const erasuresPerEventMax = 256;

export const ledgerEvents = {
  LedgerCreated: event("A ledger began. It is always the event at position 0.", {
    ledger: idOf("ldg"),
    keys: keySetId,
    checkpoint_key: z.string().max(256),
  }),
  SealedValuesErased: event("Sealed values whose erasure an earlier event ordered are gone from the store.", {
    values: z.array(idOf("sld")).max(erasuresPerEventMax),
  }),
  TenantCreated: event("A tenant has a ledger. Only `_system` holds this event.", {
    name: tenantName,
    ledger: idOf("ldg"),
  }),
  TenantSuspended: event("The tenant mints and releases nothing until it is resumed.", {
    reason: text(256).optional(),
  }),
  TenantResumed: event("The tenant works again.", {}),
  NodeStarted: event("A node began to answer. Only `_system` holds this event.", {
    host: text(255),
    version: text(64),
  }),
  NodeStopped: event("A node shut down cleanly. Only `_system` holds this event.", {}),
};
