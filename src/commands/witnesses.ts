import type { EventData } from "../events/index.js";
import { disagreementKey } from "../projections/witnesses.js";
import { accept, type Decider, reply } from "./decision.js";

/** A witness that names another size each time cannot fill the ledger. */
const repeatMsMin = 24 * 3_600_000;

/** Answers whether it was news. */
export function recordDisagreement(data: EventData<"WitnessDisagreed">): Decider<boolean> {
  return (state, { now }) => {
    const known = state.disagreements.get(disagreementKey(data));
    const isRepeat =
      known !== undefined && (known.witness_size === data.witness_size || now - Date.parse(known.at) < repeatMsMin);
    return isRepeat ? reply(false) : accept([{ type: "WitnessDisagreed", data }], () => true);
  };
}
