import { keyOf } from "../../projections/table.js";
import { accept, type Decider, isDeclined, refuse } from "../decision.js";
import { existingPerson, type PersonRef } from "../identity/people.js";
import { catalogueOf } from "../stacks/catalogue.js";

export interface LinkedClaim {
  readonly handle: string;
  readonly changed: boolean;
  /** Whose the value was before. They stay barred from what was asked for meanwhile. */
  readonly was: string | undefined;
}

/** Says which person a value of an issuer's `person_claim` stands for. */
export function linkPersonClaim(ref: PersonRef, issuer: string, value: string): Decider<LinkedClaim> {
  return (state) => {
    const found = existingPerson(state, ref);
    if (isDeclined(found)) return found;
    if (catalogueOf(state).access.issuers.get(issuer)?.people !== false)
      return refuse("not_found", `TENANT.yaml has no issuer ${issuer} of workloads; add it, with its person_claim`);
    const { handle } = found;
    const was = state.personClaims.get(keyOf(issuer, value));
    const changed = was !== handle;
    return accept(changed ? [{ type: "PersonClaimLinked", data: { person: handle, issuer, value } }] : [], () => ({
      handle,
      changed,
      was: changed ? was : undefined,
    }));
  };
}
