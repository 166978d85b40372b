import * as z from "zod";
import { rotateKeys } from "../../commands/keys.js";
import { endorse } from "../../keys/endorsement.js";
import { adminOnly, defineOp } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import type { Tenants } from "../../runtime/tenants.js";

export const keyOps = {
  "ledger/rotate-keys": defineOp({
    summary: "Start new keys for this ledger. The old ones still read its history, and endorse the new ones.",
    callers: adminOnly,
    ledger: "any",
    params: noParams,
    result: z.object({ tenant: z.string(), keys: z.string(), previous: z.string(), checkpoint_key: z.string() }),
    async run(_params, context, tenants: Tenants) {
      const { ledger } = context.tenant;
      await Promise.all([ledger.sync(), tenants.confirmMasterKey()]);
      const old = ledger.keys;
      const rotation = endorse(ledger.origin, old, await ledger.keyring.generate());
      // A rotation of the master key that is recorded after this check will find the new set, and wrap it too.
      await tenants.confirmMasterKey();
      await context.submit(rotateKeys(old.id, rotation));
      return { tenant: ledger.tenant, keys: rotation.keys, previous: old.id, checkpoint_key: rotation.checkpoint_key };
    },
  }),
};
