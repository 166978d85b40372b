import { dueApprovalExpiries, sweepApprovals } from "../../commands/approvals/expiry.js";
import type { Reactor } from "../../runtime/reactors.js";

export const approvalExpiryReactor: Reactor = {
  name: "approval_expiry",
  scope: "ledger",
  backlog: ({ ledger }, now, max) => dueApprovalExpiries(ledger.state, now, max).length,
  async work({ ledger, clock }) {
    while (dueApprovalExpiries(ledger.state, clock(), 1).length > 0)
      await ledger.submit(ledger.ownCaller(), sweepApprovals);
  },
};
