import { setTimeout as sleep } from "node:timers/promises";
import { expiredValues, expireValues } from "../../commands/retention.js";
import type { Reactor } from "../../runtime/reactors.js";

/** A turn is short, so that a node with a long backlog still stops promptly. */
const batchesPerTurnMax = 8;
const restMsMax = 250;

export const retentionReactor: Reactor = {
  name: "retention",
  scope: "ledger",
  backlog: ({ ledger }, now) => expiredValues(ledger.state, now).reduce((sum, { values }) => sum + values.length, 0),
  async work({ ledger, values }) {
    for (let batch = 0; batch < batchesPerTurnMax; batch += 1) {
      const began = performance.now();
      if (!(await ledger.submit(ledger.ownCaller(), expireValues))) return;
      await values.eraseOrdered();
      // Releases get the store to themselves for as long as the batch had it.
      await sleep(Math.min(performance.now() - began, restMsMax));
    }
  },
};
