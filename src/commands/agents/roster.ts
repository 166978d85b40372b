import type { Workplace } from "../../events/agents/teams.js";
import type { Actor, Fingerprint } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { type Member, memberOf, nameKey, seatIsLive } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Decider, type Declined, isDeclined, refuse, reply } from "../decision.js";
import { endingSpawn } from "./endings.js";
import { type Acting, actingMember, namesHeld, revokingControl } from "./seats.js";

const namesPerSeatMax = 64;

export interface NewSeat {
  readonly seat: string;
  readonly fingerprint: Fingerprint;
}

export interface Join extends Workplace {
  readonly team: string;
  readonly agent: string;
  /** A seat that the caller proved to hold. If it has ended, or there is none, `fresh` is issued. */
  readonly held?: string | undefined;
  readonly fresh: NewSeat;
}

export interface Joined {
  readonly member: Member;
  /** Whether the name was taken from an earlier registration. */
  readonly rebound: boolean;
}

function refuseWorker({ team, agent, spawn }: Member): Declined | undefined {
  if (spawn === undefined) return undefined;
  const next = `txco agent despawn ${team} ${agent}`;
  return refuse("conflict", `${agent} is a spawned worker, and holds its name until it exits or is despawned: ${next}`);
}

function leaving(member: Member, cause: "left" | "rebound"): NewEvent[] {
  return [...revokingControl(member), { type: "AgentLeft", data: { team: member.team, agent: member.agent, cause } }];
}

/** With no admin, a seat that joined the team may take one more name there, if nobody has it. */
function refuseBeyondSeat(state: State, actor: Actor, team: string, holder: Member | undefined): Declined | undefined {
  const joined = namesHeld(state, actor.id, team).some(({ spawn }) => spawn === undefined);
  if (actor.kind !== "seat" || (joined && (holder === undefined || holder.seat === actor.id))) return undefined;
  const next = "for anything more, unset TXCO_SEAT and join as an admin";
  return refuse("forbidden", `a seat may only take a free name in a team that it joined; ${next}`);
}

export function joinTeam({ team, agent, type, project, held, fresh }: Join): Decider<Joined> {
  return (state, { actor }) => {
    const latest = memberOf(state, { team, agent });
    const holder = latest?.state === "left" ? undefined : latest;
    const refusal = refuseBeyondSeat(state, actor, team, holder) ?? (holder && refuseWorker(holder));
    if (refusal !== undefined) return refusal;

    const found = state.seats.get(held ?? "");
    const kept = seatIsLive(found) && found.watches === undefined ? found : undefined;
    const unchanged = holder?.workplaces.every((place) => place.type === type && place.project === project);
    if (kept !== undefined && holder?.seat === kept.id && unchanged) return reply({ member: holder, rebound: false });
    if (kept !== undefined && kept.names.length >= namesPerSeatMax) {
      return refuse("too_many", `a seat holds at most ${namesPerSeatMax} names; leave a team, or use a new seat file`);
    }

    const existing = state.teams.get(nameKey(team));
    const counters = { generation: (latest?.generation ?? 0) + 1, fence: (existing?.fence ?? 0) + 1 };
    const events: NewEvent[] = [];
    if (existing === undefined) events.push({ type: "TeamCreated", data: { team } });
    if (holder?.seat !== undefined) events.push(...leaving(holder, "rebound"));
    if (kept === undefined) events.push({ type: "SeatIssued", data: fresh });
    events.push({
      type: "AgentJoined",
      data: { team, agent, seat: kept?.id ?? fresh.seat, ...counters, type, project },
    });
    return accept(events, (after) => ({
      member: required(after.members, nameKey(team, agent)),
      rebound: holder?.seat !== undefined,
    }));
  };
}

function namedMember(state: State, { team, as }: Acting): Member | Declined {
  if (as === undefined) return refuse("invalid_arg", "set TXCO_SEAT, or as an admin name who leaves with --as");
  const member = memberOf(state, { team, agent: as });
  return member?.state === "left" || member === undefined ? noSuchMember(team, as) : member;
}

export function noSuchMember(team: string, agent: string): Declined {
  return refuse("not_found", `the team ${team} has no agent ${agent}; see: txco agent list ${team}`);
}

/** A seat gives up one of its names. An admin may end anyone's: that revokes a leaked seat, or a lost host's worker. */
export function leaveTeam(acting: Acting): Decider<Member> {
  return (state, { actor, now }) => {
    const member = actor.kind === "seat" ? actingMember(state, actor, acting) : namedMember(state, acting);
    if (isDeclined(member)) return member;
    const answer = (after: State): Member => required(after.members, nameKey(member.team, member.agent));
    const spawn = actor.kind === "seat" ? undefined : state.spawns.get(member.spawn ?? "");
    if (spawn !== undefined) return accept(endingSpawn(state, spawn, { cause: "evicted" }, now), answer);
    return refuseWorker(member) ?? accept(leaving(member, "left"), answer);
  };
}
