import type { Controller } from "../../events/agents/teams.js";
import type { Actor } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { type Member, nameKey, type Team } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { type Declined, isDeclined, refuse } from "../decision.js";

/** The team that a caller acts in, and the name that it chose to act as. */
export interface Acting {
  readonly team: string;
  readonly as?: string | undefined;
}

/** A seat's registrations in one team. */
export function namesHeld(state: State, seat: string | undefined, team: string): Member[] {
  const names = state.seats.get(seat ?? "")?.names ?? [];
  return names.filter((held) => held.team === team).map(({ agent }) => required(state.members, nameKey(team, agent)));
}

export function refuseAmbiguous(held: readonly Member[], { as }: Acting): Declined | undefined {
  if (as !== undefined || held.length <= 1) return undefined;
  const names = held.map(({ agent }) => agent).join(", ");
  return refuse("invalid_arg", `this seat holds several names in the team (${names}); choose one with --as`);
}

/** The registration that the calling seat acts as. A name selects among the seat's own, and proves nothing. */
export function actingMember(state: State, actor: Actor, acting: Acting): Member | Declined {
  const held = namesHeld(state, actor.id, acting.team);
  const ambiguous = refuseAmbiguous(held, acting);
  if (ambiguous !== undefined) return ambiguous;
  const member = held.find(({ agent }) => agent === (acting.as ?? agent));
  if (member === undefined) {
    const what = acting.as === undefined ? "holds no name" : `does not hold the name ${acting.as}`;
    return refuse("forbidden", `this seat ${what} in the team ${acting.team}; see: txco agent join --help`);
  }
  if (member.state === "provisioning") return refuse("not_live", `${member.agent} is not ready yet; try again shortly`);
  return member;
}

/** A seat learns nothing of a team that it is not in, not even whether there is one. */
export function visibleTeam(state: State, actor: Actor, name: string): Team | Declined {
  if (actor.kind === "seat") {
    const member = actingMember(state, actor, { team: name, as: namesHeld(state, actor.id, name)[0]?.agent });
    if (isDeclined(member)) return member;
  }
  return state.teams.get(nameKey(name)) ?? refuse("not_found", `there is no team ${name}; see: txco agent list`);
}

export function controllerOf({ seat = "", agent, generation, fence }: Member): Controller {
  return { seat, agent, generation, fence };
}

/** Goes before whatever ends a registration, so that no moment has a controller without its registration. */
export function revokingControl(member: Member): NewEvent[] {
  if (member.seat === undefined) return [];
  return [{ type: "ControllerRevoked", data: { team: member.team, ...controllerOf(member) } }];
}
