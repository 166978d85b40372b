import type { NewEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Decider } from "../decision.js";
import { admission, termsOf } from "../identity/admission.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { about, isLive } from "./expiry.js";

const grantsPerDecisionMax = 500;

/** Why the files no longer admit the person or workload behind a grant or its ancestors, if they do not. */
export function whyUnadmitted(state: State, grant: RunGrant, now: number): string | undefined {
  const why = grant.identity && admission(catalogueOf(state).access, grant.identity, termsOf(grant), now).why;
  return (
    why ?? (grant.parent === undefined ? undefined : whyUnadmitted(state, required(state.runGrants, grant.parent), now))
  );
}

/** Ends one page of the live grants that no entry admits now. It answers where the next page starts, if there is one. */
export function endUnadmitted(after: string | undefined): Decider<string | undefined> {
  return (state, { now }) => {
    const page = state.liveSignedInGrants.scan({ after, limit: grantsPerDecisionMax });
    const events = page.flatMap(([, id]): NewEvent[] => {
      const grant = required(state.runGrants, id);
      if (!isLive(grant, now) || whyUnadmitted(state, grant, now) === undefined) return [];
      return [{ type: "RunGrantRevoked", data: { ...about(grant), cause: "not_admitted" } }];
    });
    return accept(events, () => (page.length === grantsPerDecisionMax ? page.at(-1)?.[0] : undefined));
  };
}
