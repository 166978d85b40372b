/** What episodes with leases must meet, in the form of `outcomes.ts`. */
export const wantedWithLeases = {
  steps: 5000,
  perThousand: { "lease issued": 25, "lease handed over": 40, "lease destroyed": 15, "lease extended": 2 },
  once: {
    "lease refused": "standing pull budget",
    "lease ended": "closed revoked superseded expired not_admitted parent credential manager",
    "lease abandoned": "failed interrupted unused",
    lease: "unavailable unmanaged lapsed swept",
    "lease destroyed with": "source_removed server_moved",
    open: "manager_secret",
    create: "refused lost hung unanswered late",
    "create crashed": "after",
    destroy: "refused lost hung unanswered late stuck waited",
    "destroy crashed": "before after",
    leases: "settled",
  },
};

/** Why a lease ended, and what had become of its source by the end of the round that destroyed it. */
function destruction({ grant, source: name, server, abandoned, managerRevoked }, { access, credentials }) {
  const source = access.files.sourceOf(grant.stack, name);
  const manager = source && access.secretFor(grant.stack, source.manager);
  const byGrant = !abandoned && !managerRevoked;
  return [
    "lease destroyed",
    byGrant && `lease ended ${grant.end}`,
    byGrant && grant.parent?.end && "lease ended parent",
    byGrant && credentials.bounding(grant.credential)?.revokedAfter && "lease ended credential",
    managerRevoked && !grant.end && "lease ended manager",
    !source && "lease destroyed with source_removed",
    manager && !atob(manager.value).startsWith(server) && "lease destroyed with server_moved",
  ];
}

/** The cases worth counting that a stored event is. The model has been told of it. */
export function leaseOutcomes({ type, data }, model) {
  return [
    type === "LeaseIssued" && "lease issued",
    type === "LeaseExtended" && "lease extended",
    type === "LeaseAbandoned" && `lease abandoned ${data.cause}`,
    type === "SandboxOpened" && data.leases && "lease handed over",
    type === "RequestDecided" && data.kind === "lease" && data.reason && `lease refused ${data.reason}`,
    type === "SourceSwept" && data.strays.length > 0 && "lease swept",
    type === "LeaseRevoked" &&
      (data.how === "expired" ? "lease lapsed" : destruction(model.leases.all.get(data.lease), model)),
  ]
    .flat()
    .filter(Boolean);
}
