import { visibleTeam } from "../../commands/agents/seats.js";
import type { CallerKind } from "../../commands/authority.js";
import { type Decision, isDeclined } from "../../commands/decision.js";
import { storedName } from "../../events/agents/teams.js";
import type { Team } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import type { OpContext } from "../../runtime/op.js";

export const seatOnly: readonly CallerKind[] = ["seat"];
export const teamCallers: readonly CallerKind[] = ["seat", "admin", "operator"];
export const teamReaders: readonly CallerKind[] = [...teamCallers, "auditor"];

/** The team to act in and, for a seat that holds several names there, the one to act as. */
export const acting = { team: storedName, as: storedName.optional() };

/** Answers from a team's current state, if the caller may see that team. */
export function readTeam<Answer>(
  context: OpContext,
  name: string,
  query: (state: State, team: Team, now: number) => Decision<Answer>,
): Promise<Answer> {
  return context.submit((state, { actor, now }) => {
    const team = visibleTeam(state, actor, name);
    return isDeclined(team) ? team : query(state, team, now);
  });
}
