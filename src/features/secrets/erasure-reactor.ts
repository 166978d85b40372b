import type { Reactor } from "../../runtime/reactors.js";

export const erasureReactor: Reactor = {
  name: "erasure",
  scope: "ledger",
  backlog: ({ ledger }, _now, limit) => ledger.state.erasures.scan({ limit }).length,
  work: ({ values }) => values.eraseOrdered(),
};
