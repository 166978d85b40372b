import { Batch } from "../../../src/ledger/batch.js";

const witnesses = new WeakMap();

// A command that lacks authority never reaches its decider, so only the batch sees every decision.
const { add } = Batch.prototype;
Batch.prototype.add = function (command) {
  const position = this.tree.size;
  const outcome = add.call(this, command);
  if (outcome)
    witnesses.get(command.decide)?.({ position, events: this.tree.size - position, refused: outcome.error?.code });
  return outcome;
};

/** Reports after how many events the writer decides each command, and how many that adds. It changes no decision. */
export function witnessDecisions(ledger, decided) {
  const submit = ledger.submit.bind(ledger);
  ledger.submit = (caller, decide, sealed) => {
    const witnessed = (state, context) => decide(state, context);
    witnesses.set(witnessed, (place) => decided(caller, place, witnessed));
    return submit(caller, witnessed, sealed);
  };
}

/** Reports each run of `_grant` outside the writer, and notes in what `began` answers whether an op met an outage. */
export function witnessRuleRuns(gatherer, began) {
  const gather = gatherer.gather.bind(gatherer);
  gatherer.gather = async (requester, request) => {
    const ruleRun = began(requester.caller, request.query.slot.trim());
    const gathered = await gather(requester, request);
    const answers = Object.values(gathered.run.evidence?.answers ?? {});
    ruleRun.outage = answers.some(({ value }) => /_(store|unavailable)$/.test(value?.error?.code));
    return gathered;
  };
}
