import { z } from "zod";
import { accept } from "../../commands/decision.js";
import type { NewEvent } from "../../events/index.js";
import { originOf, signCheckpoint, verifierKeyOf } from "../../keys/checkpoint.js";
import type { Head } from "../../ledger/commit-tag.js";
import { firstKeySet } from "../../ledger/keyring.js";
import type { Ledger } from "../../ledger/ledger.js";
import { rows } from "../../projections/table.js";
import type { OpContext } from "../../runtime/op.js";
import { type SignedHead, signedHead } from "../proof/signed-head.js";

export const headView = z.object({
  origin: z.string(),
  size: z.int(),
  root: z.string().describe("In base64, as the checkpoint has it"),
  ...signedHead.shape,
});

/** Records the event, if any, and answers a committed head that is current and covers it. */
export async function headAfter(context: OpContext, ...events: NewEvent[]): Promise<Head> {
  await context.submit(() => accept(events, () => undefined));
  return context.tenant.ledger.head;
}

export function signHead({ tenant, keys, state }: Ledger, head: Head): SignedHead {
  const checkpoint = signCheckpoint(tenant, keys, head);
  return { checkpoint, key: verifierKeyOf(tenant, keys), rotations: rows(state.rotations) };
}

export function viewOf(ledger: Ledger, head: Head): z.infer<typeof headView> {
  const root = Buffer.from(head.root, "hex").toString("base64");
  return { origin: originOf(ledger.tenant, ledger.keyring.ledger), size: head.size, root, ...signHead(ledger, head) };
}

export function firstKeyOf({ tenant, keyring }: Ledger): string {
  return verifierKeyOf(tenant, keyring.get(firstKeySet));
}
