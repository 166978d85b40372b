import type { EventData } from "../events/index.js";
import { ledgerFacts } from "../projections/ledger.js";
import { accept, appending, type Decider, refuse, reply } from "./decision.js";

/** `previous` is the set that signed the endorsement. */
export function rotateKeys(previous: string, data: EventData<"KeysRotated">): Decider<void> {
  return (state) =>
    ledgerFacts(state).keys === previous && data.keys !== previous
      ? accept([{ type: "KeysRotated", data }], () => undefined)
      : refuse("conflict", "another rotation of these keys got there first, so there is no need for this one");
}

/** Decides in `_system`, unless a master key other than this one has taken over. */
export function underMasterKey<Answer>(masterKey: string, decide: Decider<Answer>): Decider<Answer> {
  return (state, context) =>
    (ledgerFacts(state).masterKey ?? masterKey) === masterKey
      ? decide(state, context)
      : refuse("disabled", "the master key was rotated; restart this node with the new one");
}

export function recordMasterKey(data: EventData<"MasterKeyRotated">): Decider<void> {
  const record = underMasterKey(data.previous, appending({ type: "MasterKeyRotated", data }));
  return (state, context) =>
    ledgerFacts(state).masterKey === data.master_key ? reply(undefined) : record(state, context);
}
