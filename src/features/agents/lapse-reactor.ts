import { lapsesDue, sweepLapses } from "../../commands/agents/endings.js";
import type { Reactor } from "../../runtime/reactors.js";

export const lapseReactor: Reactor = {
  name: "agent_lapses",
  scope: "ledger",
  backlog: ({ ledger }, now, max) => lapsesDue(ledger.state, now, max),
  async work({ ledger, clock }) {
    while (lapsesDue(ledger.state, clock(), 1) > 0) await ledger.submit(ledger.ownCaller(), sweepLapses);
  },
};
