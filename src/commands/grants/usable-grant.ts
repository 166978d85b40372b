import type { Presentation } from "../../events/grants/requests.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import type { Context } from "../decision.js";
import { grantChecks } from "./hard-checks.js";

/** The presented grant, if it passes the hard checks that every use begins with. */
export function usableGrant(state: State, context: Context, presentation: Presentation): RunGrant | undefined {
  const grant = state.runGrants.get(presentation.grant);
  return grant && grantChecks(state, context, grant, presentation).every(({ fault }) => !fault) ? grant : undefined;
}
