import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { disagreementKind } from "../../events/witnesses.js";
import type { Ledger } from "../../ledger/ledger.js";
import { rows, under } from "../../projections/table.js";
import type { DeclaredWitness } from "../../stacks/access/witnesses.js";
import { disagreementInWords } from "../story/proof.js";
import { type Progress, progressWith } from "./progress.js";
import { signersOf } from "./submission.js";

export const witnessView = z.object({
  name: z.string(),
  url: z.string(),
  key: z.string(),
  status: z.enum(["cosigning", "waiting", "failing", ...disagreementKind.options]),
  size: z.int().optional().describe("Of the newest checkpoint that it cosigned"),
  cosigned_at: z.string().optional().describe("By its own clock"),
  lag: z.int().describe("The events that it has not cosigned"),
  needs_new_key: z.boolean().describe("It has yet to accept the current key alone, so retired keys still sign for it"),
  last_error: z.string().optional().describe("Why the last attempt failed, if it did"),
});
export type WitnessView = z.infer<typeof witnessView>;

export function viewOfWitness(ledger: Ledger, progress: Progress, { name, url, key }: DeclaredWitness): WitnessView {
  const { cosigned, problem, trusts } = progressWith(progress, key);
  // One is over only if the witness has since cosigned a history that holds its record.
  const [disagreement] = rows(ledger.state.disagreements, { prefix: under(ledger.origin, name) })
    .filter(({ position }) => cosigned === undefined || cosigned.size <= position)
    .sort((a, b) => b.position - a.position);
  const signers = signersOf(ledger);
  return {
    ...{ name, url, key },
    status:
      disagreement?.kind ?? (problem !== undefined ? "failing" : cosigned === undefined ? "waiting" : "cosigning"),
    size: cosigned?.size,
    cosigned_at: cosigned && isoTime(cosigned.seconds * 1000),
    lag: Math.max(0, ledger.size - (cosigned?.size ?? 0)),
    needs_new_key: signers.length > 1 && trusts !== signers.at(-1)?.id,
    last_error: problem?.why ?? (disagreement && disagreementInWords(disagreement)),
  };
}
