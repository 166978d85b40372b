import * as z from "zod";
import type { Checkpoint } from "../../keys/checkpoint.js";
import { leafHash } from "../../ledger/merkle.js";
import { ProofFailure } from "./failure.js";
import { provesInclusion } from "./merkle-proofs.js";
import { requireCheckpoint, signedHead, signerOf } from "./signed-head.js";
import { witnessReport } from "./witness-report.js";

export const receiptFormat = "txco-receipt/1";

/** The hashes of an RFC 6962 proof, in hex, from the leaves upward. */
export const proofHashes = z.array(z.string().regex(/^[0-9a-f]{64}$/)).max(64);

export const receiptSchema = z.strictObject({
  format: z.literal(receiptFormat),
  position: z.int().min(0),
  event: z.string().describe("The event's exact line"),
  proof: proofHashes,
  ...signedHead.shape,
  witnesses: witnessReport.optional(),
});
export type Receipt = z.infer<typeof receiptSchema>;

/** Answers the head that the event is proven to be under. */
export function checkReceipt(receipt: Receipt, trusted: string | undefined): Checkpoint {
  const { position, event, proof, checkpoint } = receipt;
  const head = requireCheckpoint(checkpoint, [signerOf(receipt, trusted)], "the receipt's checkpoint");
  if (!provesInclusion(leafHash(event), position, proof, head)) {
    throw new ProofFailure("the receipt's event is not in the ledger here, or its proof was edited", position);
  }
  return head;
}
