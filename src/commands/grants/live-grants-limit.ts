import { credentialOf } from "../../events/fields.js";
import { type Decider, refuse } from "../decision.js";

/**
 * Refuses a mint that would give its credential more than `max` live grants. One that repeats an earlier mint, or
 * replaces a live grant, adds none. Like a rate, this is the node's own limit, and so is no decision on the record.
 */
export function withinLiveGrants<Answer>(max: number, mint: Decider<Answer>): Decider<Answer> {
  return (state, context) => {
    const decision = mint(state, context);
    const credential = credentialOf(context.actor);
    if (credential === undefined || (state.liveGrantCounts.get(credential) ?? 0) < max) return decision;
    const types = decision.events.map(({ type }) => type);
    const mints = types.includes("RunGrantMinted") || types.includes("RunGrantNarrowed");
    const replacesOwn = decision.events.some(({ type, data }) => {
      const replaced = type === "RunGrantClosed" ? state.runGrants.get(data.grant) : undefined;
      return replaced?.credential === credential && replaced.end === undefined;
    });
    if (!mints || replacesOwn) return decision;
    const next = "close those whose work is over, or give them a shorter ttl";
    return refuse(
      "too_many",
      `this credential has ${max} live run grants, the most allowed (--live-grants-max); ${next}`,
    );
  };
}
