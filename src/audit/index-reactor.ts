import type { Reactor } from "../runtime/reactors.js";
import type { Audit } from "./audit.js";

/** Keeps the audit index near the head, so that a question need not wait long for it. */
export function indexReactor(audit: Audit): Reactor {
  return {
    name: "audit_index",
    scope: "node",
    backlog: ({ ledger }) => audit.unindexed(ledger),
    work: ({ ledger }) => audit.catchUp(ledger),
  };
}
