import { Batch } from "../../../src/ledger/batch.js";

const witnesses = new WeakMap();

// A command that lacks authority never reaches its decider, so only the batch sees every decision.
const { add } = Batch.prototype;
Batch.prototype.add = function (command) {
  const position = this.tree.size;
  const outcome = add.call(this, command);
  if (outcome) witnesses.get(command.decide)?.({ position, events: this.tree.size - position });
  return outcome;
};

/** Reports after how many events the writer decides each command, and how many that adds. It changes no decision. */
export function witnessDecisions(ledger, decided) {
  const submit = ledger.submit.bind(ledger);
  ledger.submit = (caller, decide, sealed) => {
    const witnessed = (state, context) => decide(state, context);
    witnesses.set(witnessed, (place) => decided(caller, place));
    return submit(caller, witnessed, sealed);
  };
}
