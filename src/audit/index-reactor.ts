import pLimit from "p-limit";
import type { Reactor } from "../runtime/reactors.js";
import type { Audit } from "./audit.js";

/** Each holds its index open, with a cache of its own, and one thread does them all. */
const catchUpsAtOnce = 4;

/** Keeps the audit index near the head, so that a question need not wait long for it. */
export function indexReactor(audit: Audit): Reactor {
  const limit = pLimit(catchUpsAtOnce);
  return {
    name: "audit_index",
    scope: "node",
    backlog: ({ ledger }) => audit.unindexed(ledger),
    work: ({ ledger }) => limit(() => audit.catchUp(ledger)),
  };
}
