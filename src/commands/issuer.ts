import { type IssuerKey, lacksIssuerKey } from "../projections/issuer.js";
import { accept, type Decider, reply } from "./decision.js";

/** Of nodes that each made a key at the same moment, the later ones drop theirs. */
export function addIssuerKey(data: IssuerKey): Decider<void> {
  return (state) =>
    lacksIssuerKey(state) ? accept([{ type: "IssuerKeyCreated", data }], () => undefined) : reply(undefined);
}
