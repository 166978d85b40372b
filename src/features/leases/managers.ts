import { type ChosenManager, managerOf, sourceFor } from "../../commands/leases/sources.js";
import type { LeaseServer, ManagerVersion } from "../../projections/leases.js";
import { liveSecret } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import type { Tenant } from "../../runtime/tenant.js";
import { type Manager, type Recall, SourceError } from "./source-kind.js";
import type { Sources } from "./sources.js";

/** A manager that leads to a recorded server. */
export interface Reach {
  readonly recall: Recall;
  readonly manager: Manager;
  readonly version: ManagerVersion;
}

/** In the order to try them: the recorded secret as it is now, the source's manager as it is now, the recorded version. */
export function candidatesFor(state: State, recorded: Omit<LeaseServer, "server">): ChosenManager[] {
  const { stack, source, manager, limited } = recorded;
  const rotated = liveSecret(state, manager.name, manager.scope);
  const all = [
    rotated && { manager: rotated, limited: limited ?? state.nonAdminValues.get(rotated.value.id) },
    managerOf(state, stack, sourceFor(state, stack, source)),
    { manager, limited },
  ].filter((each) => each !== undefined);
  const idOf = (each: ChosenManager): string => `${each.manager.value.id} ${each.limited}`;
  return all.filter((each, index) => all.findIndex((other) => idOf(other) === idOf(each)) === index);
}

/** The managers that lead to the recorded server. One that leads elsewhere would find nothing, and call that done. */
export async function reachesOf(sources: Sources, tenant: Tenant, recorded: LeaseServer): Promise<Reach[]> {
  const { recall } = await sources.issuer(recorded.kind);
  const reaches: Reach[] = [];
  for (const chosen of candidatesFor(tenant.ledger.state, recorded)) {
    const manager = await sources.open(tenant, chosen);
    if (recall && manager && serverOf(recall, manager) === recorded.server)
      reaches.push({ recall, manager, version: chosen.manager });
  }
  return reaches;
}

/** Undefined for a value that is no manager of this kind. */
export function serverOf(recall: Recall, manager: Manager): string | undefined {
  try {
    return recall.serverOf(manager);
  } catch (error) {
    if (error instanceof SourceError) return undefined;
    throw error;
  }
}
