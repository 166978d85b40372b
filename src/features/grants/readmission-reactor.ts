import { endUnadmitted } from "../../commands/grants/readmission.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";

/** Ends the live run grants of people and workloads whom the applied files no longer admit. */
export async function endUnadmittedGrants({ ledger }: Tenant): Promise<void> {
  let after: string | undefined;
  do after = await ledger.submit(ledger.ownCaller(), endUnadmitted(after));
  while (after !== undefined);
}

/** An apply ends those grants itself. This is for a node that crashed before it could. */
export function readmissionReactor(): Reactor {
  const checkedOf = perTenant(() => ({ deployment: 0 }));
  return {
    name: "readmission",
    scope: "ledger",
    backlog: (tenant) => Number(deploymentOf(tenant.ledger.state).position !== checkedOf(tenant).deployment),
    async work(tenant) {
      const { state } = tenant.ledger;
      const { position } = deploymentOf(state);
      if (state.liveSignedInGrants.scan({ limit: 1 }).length > 0) await endUnadmittedGrants(tenant);
      checkedOf(tenant).deployment = position;
    },
  };
}
