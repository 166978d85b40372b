import * as z from "zod";
import type { Checkpoint } from "../../keys/checkpoint.js";
import { ProofFailure } from "./failure.js";
import { provesConsistency } from "./merkle-proofs.js";
import { proofHashes } from "./receipt.js";
import { requireCheckpoint } from "./signed-head.js";
import { witnessReport } from "./witness-report.js";

/** What a report says of witnesses. It is absent for a tenant that has none. */
export const reportWitnesses = witnessReport.extend({
  /** A report is of one exact head. If the ledger had grown, the cosignatures are on this checkpoint, which extends it. */
  later: z.strictObject({ checkpoint: z.string(), proof: proofHashes }).optional(),
});
export type ReportWitnesses = z.infer<typeof reportWitnesses>;

/** The signed checkpoints of a report that are proven to hold all of `head`. */
export function notesCovering(
  { checkpoint, witnesses }: { checkpoint: string; witnesses?: ReportWitnesses | undefined },
  signer: string,
  head: Checkpoint,
): string[] {
  const later = witnesses?.later;
  if (later === undefined) return [checkpoint];
  const laterHead = requireCheckpoint(later.checkpoint, [signer], "the report's cosigned checkpoint");
  if (provesConsistency(head, later.proof, laterHead)) return [checkpoint, later.checkpoint];
  throw new ProofFailure("the report's cosigned checkpoint does not extend the history that the report is of");
}
