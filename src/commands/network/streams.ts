import type { Presentation } from "../../events/grants/requests.js";
import { latestRenewal } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { grantChecks } from "../grants/hard-checks.js";
import { currentSemantics } from "../semantics.js";

/**
 * The grant under which a stream that began under `presentation` goes on: the same one, or its latest renewal.
 * Undefined once that grant could make no request.
 */
export function carriedOnBy(state: State, presentation: Presentation, now: number): string | undefined {
  const grant = latestRenewal(state, presentation.grant);
  if (grant === undefined) return undefined;
  // A renewal may come from a newer credential than the one that fetched the first token.
  const presented = grant.id === presentation.grant ? presentation : { grant: grant.id, via: presentation.via };
  const checks = grantChecks(state, { now, semantics: currentSemantics }, grant, presented);
  return checks.some(({ fault }) => fault !== undefined) ? undefined : grant.id;
}
