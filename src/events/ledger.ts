import * as z from "zod";
import { event, instant, keySetId, ordinal } from "./fields.js";
import { idOf, tenantName, text } from "./names.js";

export const erasuresPerEventMax = 256;

const checkpointKey = z.string().max(256);
const origin = z.string().max(256);
const masterKeyId = z.string().length(16);

export const ledgerEvents = {
  LedgerCreated: event("A ledger began. It is always the event at position 0.", {
    ledger: idOf("ldg"),
    keys: keySetId,
    checkpoint_key: checkpointKey,
  }),
  LedgerRestored: event(
    "The history before this event is an older copy, and what once followed it is abandoned. Every live run grant " +
      "and open control ends, and the tenant is suspended. In `_system`, every admin credential is revoked instead.",
    {
      epoch: ordinal,
      /** The newest head that the restoring node knew of, with its root in base64. Absent if it knew of none. */
      abandoned: z.strictObject({ epoch: ordinal, size: ordinal, root: z.string().length(44) }).optional(),
      /** Absent when the store was taken back by its own tools. */
      backup_taken_at: instant.optional(),
      /** What the ledger signs as from here on. After a restore by the first release, it is absent and nothing changes. */
      origin: z
        .strictObject({
          name: origin,
          previous: origin,
          keys: keySetId,
          checkpoint_key: checkpointKey,
          /** A signed note in which the previous origin's key names the new one. */
          endorsement: z.string().max(8192),
        })
        .optional(),
    },
  ),
  BackupRequested: event("An admin asked a node for a backup of every ledger. Only `_system` holds this event.", {}),
  KeysRotated: event("New keys protect this commit and what follows. The old ones only read earlier history.", {
    keys: keySetId,
    checkpoint_key: checkpointKey,
    /** A signed note in which the old checkpoint key names the new one. */
    endorsement: z.string().max(1024),
  }),
  MasterKeyRotated: event("Another master key wraps every keyring. Only `_system` holds this event.", {
    master_key: masterKeyId,
    previous: masterKeyId,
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
