import type { Checkpoint } from "../../keys/checkpoint.js";
import type { Restore } from "../../projections/proof.js";

/** What the person who verifies brings along. */
export interface Trust {
  readonly key: string | undefined;
  /** The text of a kept checkpoint. */
  readonly since: string | undefined;
  /** Whether cosignatures will be checked, so that they are worth fetching. */
  readonly witnessed: boolean;
}

/** One thing that witnesses must have cosigned. */
export interface Cover {
  readonly subject: string;
  /** Signed checkpoints, each proven to hold all of the subject. A cosignature in any of them counts. */
  readonly notes: readonly string[];
  /** It claims to be the present, so an old cosignature does not count. */
  readonly live?: boolean;
  /** What to do, or what the chassis said, if they are missing. */
  readonly advice: string;
}

/** A check that passed. */
export interface Outcome {
  readonly checked: "ledger" | "consistency" | "data folder" | "export" | "receipt" | "report" | "incident";
  readonly head: Checkpoint;
  /** What was proven, as a sentence for people. */
  readonly summary: string;
  readonly kept?: Checkpoint | undefined;
  /** What the check took on trust, or could not see. */
  readonly caveats: readonly string[];
  readonly details?: object;
  readonly restores: readonly Restore[];
  /** Set when a report is checked against an export, which may follow a later restore. */
  readonly newestOrigin?: string;
  readonly covers: readonly Cover[];
}

export function headFields({ origin, size, root }: Checkpoint): Checkpoint {
  return { origin, size, root: Buffer.from(root, "hex").toString("base64") };
}
