import { hasRunOut, sandboxesOf } from "../../../commands/identity/admission.js";
import type { Catalogue } from "../../../commands/stacks/catalogue.js";
import { scopeOf, tenantScope } from "../../../events/fields.js";
import { appStack, type PullPolicy } from "../../../events/names.js";
import { namedBy, resourcesOf } from "../../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../../projections/grants/standing-grants.js";
import { secretFor } from "../../../projections/secrets.js";
import type { State } from "../../../projections/state.js";
import { type DeclaredPrincipal, whoInWords } from "../../../stacks/access/declared-access.js";

/** The tenant as it is, or as an apply would leave it. */
export interface World {
  readonly state: State;
  readonly catalogue: Catalogue;
  readonly now: number;
}

/** How far someone gets toward a resource. Each stop is what keeps them from it. */
export type Stop = "entry" | "sandbox" | "grant" | "policy" | "reached";

/** A secret that is not stored yet will start with the policy that a file declares for it. */
function pullOf({ state, catalogue: { access } }: World, stack: string, name: string): PullPolicy {
  const declared = access.pullOf(scopeOf(appStack(stack)), name) ?? access.pullOf(tenantScope, name);
  return secretFor(state, stack, name)?.pull ?? declared ?? "none";
}

/** For each who that may act as the principal: the sandboxes of their entries, and how far they get toward each resource. */
export function reachOf(
  world: World,
  principal: DeclaredPrincipal | undefined,
): Map<string, { sandboxes: Set<string>; stops: Map<string, Stop> }> {
  const reach = new Map<string, { sandboxes: Set<string>; stops: Map<string, Stop> }>();
  if (principal === undefined) return reach;
  const declared = world.catalogue.stack(principal.stack)?.sandboxes;
  for (const { who } of principal.actors) {
    if (hasRunOut(who, world.now)) continue;
    const own = reach.get(whoInWords(who)) ?? { sandboxes: new Set(), stops: new Map() };
    reach.set(whoInWords(who), own);
    const sandboxes = sandboxesOf(who, principal);
    for (const name of sandboxes) own.sandboxes.add(name);
    for (const resource of resourcesOf(sandboxes.flatMap((name) => declared?.get(name) ?? []))) {
      const { kind, name, verb } = namedBy(resource);
      // The pull policy governs only handing over.
      const ofSecret = kind === "secret" && verb === undefined ? pullOf(world, principal.stack, name) : "any";
      const pull = kind === "lease" ? world.catalogue.stack(principal.stack)?.sources.get(name)?.pull : ofSecret;
      const held = liveStandingGrant(world.state, { principal: principal.name, kind, name, verb }) !== undefined;
      const stop = !held ? "grant" : pull === "any" || pull === who.node_class ? "reached" : "policy";
      if (own.stops.get(resource) !== "reached") own.stops.set(resource, stop);
    }
  }
  return reach;
}

export function resourceInWords(resource: string): string {
  const { kind, name, verb } = namedBy(resource);
  if (kind === "lease") return `the lease ${name}`;
  return verb === undefined ? name : `the use of ${name}`;
}
