import { expiriesDue, sweepExpiries } from "../../commands/grants/expiry.js";
import type { Reactor } from "../../runtime/reactors.js";

export const expiryReactor: Reactor = {
  name: "expiry",
  scope: "ledger",
  backlog: ({ ledger }, now, max) => expiriesDue(ledger.state, now, max),
  async work({ ledger, clock }) {
    while (expiriesDue(ledger.state, clock(), 1) > 0) await ledger.submit(ledger.ownCaller(), sweepExpiries);
  },
};
