import type { Checkpoint } from "../../keys/checkpoint.js";

/** What the person who verifies brings along. */
export interface Trust {
  readonly key: string | undefined;
  /** The text of a kept checkpoint. */
  readonly since: string | undefined;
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
}

export function headFields({ origin, size, root }: Checkpoint): Checkpoint {
  return { origin, size, root: Buffer.from(root, "hex").toString("base64") };
}

export function events(count: number): string {
  return `${count} ${count === 1 ? "event" : "events"}`;
}
