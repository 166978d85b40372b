import { coversBatch } from "../../../../src/audit/feeds/batch.js";
import { IndexedLedger } from "../../../../src/audit/indexed-ledger.js";
import { jobs } from "../../../../src/audit/jobs.js";
import { Refused } from "../../../../src/ledger/errors.js";

/** Stands in for the audit's thread, which cannot reach a store in memory. The index and its jobs are the real ones. */
export function indexInProcess({ features, link, tenant: { ledger } }, { store, dice }) {
  const indexed = new IndexedLedger({ store, tenant: ledger.tenant, keyring: ledger.keyring }, "");
  let queue = Promise.resolve();
  features.audit.ask = ({ head }, job, params, now = 0) => {
    const answer = queue.then(async () => {
      await dice.turns(3);
      if (link.severed || (link.flaky && dice.percent(5))) throw new Refused("store", "the store is unavailable");
      const reached = job === "feedBatch" ? indexed.head : undefined;
      const enough = reached && coversBatch(reached.size, params);
      return indexed.at(enough ? reached : head, (index) => jobs[job](index, params, now, indexed));
    });
    queue = answer.catch(() => {});
    return answer;
  };
  return { close: () => queue.then(() => indexed.close()) };
}
