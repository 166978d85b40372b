import type { EventData } from "../events/index.js";
import type { Projection } from "./projection.js";
import { keyOf } from "./table.js";

export interface Disagreement extends EventData<"WitnessDisagreed"> {
  readonly position: number;
  readonly at: string;
}

export interface WitnessRows {
  /** The newest of each origin, witness and kind. */
  disagreements: Disagreement;
}

export function disagreementKey({ origin, witness, kind }: Pick<Disagreement, "origin" | "witness" | "kind">): string {
  return keyOf(origin, witness, kind);
}

export const witnessTables: Projection<WitnessRows> = {
  tables: ["disagreements"],
  folds: {
    WitnessDisagreed: (tables, { position, at, data }) =>
      tables.disagreements.set(disagreementKey(data), { ...data, position, at }),
  },
};
