import { endUnadmitted } from "../../commands/grants/readmission.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";

/** Ends the live run grants of people and workloads whom the applied files no longer admit. */
export async function endUnadmittedGrants({ ledger }: Tenant): Promise<void> {
  let after: string | undefined;
  do after = await ledger.submit(ledger.ownCaller(), endUnadmitted(after));
  while (after !== undefined);
}

/**
 * An apply ends those grants itself. This is for a node that crashed before it could, and for an `until` that an edit
 * brought forward to before a live grant's expiry.
 */
export function readmissionReactor(): Reactor {
  const checkedOf = perTenant(() => ({ deployment: 0, goodUntil: Number.POSITIVE_INFINITY }));
  return {
    name: "readmission",
    scope: "ledger",
    backlog(tenant, now) {
      const { deployment, goodUntil } = checkedOf(tenant);
      return Number(deploymentOf(tenant.ledger.state).position !== deployment || now >= goodUntil);
    },
    async work(tenant) {
      const { state } = tenant.ledger;
      const { position: deployment, access } = catalogueOf(state);
      const goodUntil = access.nextUntil(tenant.clock());
      if (state.liveSignedInGrants.scan({ limit: 1 }).length > 0) await endUnadmittedGrants(tenant);
      Object.assign(checkedOf(tenant), { deployment, goodUntil });
    },
  };
}
