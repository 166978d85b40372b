import type { State } from "../state.js";
import type { Control } from "./controls.js";
import { spawnAt } from "./spawns.js";
import { membersOf } from "./teams.js";

/** The names that the seat which submitted a control is known by. It may have left the team, or never been in it. */
export function sendersOf(state: State, { issuer, request }: Pick<Control, "issuer" | "request">): string[] {
  const { controller } = spawnAt(state, request) ?? {};
  if (controller?.seat === issuer) return [controller.agent];
  const inTeam = membersOf(state, request.team).filter(({ seat }) => seat === issuer);
  if (inTeam.length > 0) return inTeam.map(({ agent }) => agent);
  return (state.seats.get(issuer)?.names ?? []).map(({ team, agent }) => `${agent} of ${team}`);
}
