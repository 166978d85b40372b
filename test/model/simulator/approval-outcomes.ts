/** What episodes with approvals must meet: how often in 1,000 steps, and at least once in `steps`. */
export const wantedWithApprovals = {
  steps: 7500,
  perThousand: { "approval used mint": 3, "approval/approve approved": 10, "open released": 15 },
  once: {
    "approval used": "opening call network under-several after-renewal",
    "approval used by": "person workload admin runner rule",
    "approval joined": "pending lapsed",
    "approval raced": "across-nodes",
    "approval vote": "impersonal own starter issuer unnamed personal misdirected late repeated",
    "approval expired": "undecided unused",
    "approval glass": "broken refused instead",
    "approval renewal": "carried changed",
    "approval child": "carried changed",
    "approval cancelled": "with-grant",
    "approval starter": "unlinked",
    "approval grant": "withheld",
    "approval/deny": "denied",
    "approval/cancel": "cancelled forbidden not_live",
    "delegate/mint": "too_many",
    call: "unknown_policy too_large_to_show",
    open: "not_requester",
  },
};

/** The turns that the model's approvals took since this was last asked. */
export const approvalOutcomes = ({ approvals }) => approvals.turns.splice(0).map((turn) => `approval ${turn}`);
