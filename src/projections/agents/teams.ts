import type { Install, TeamMode, Workplace } from "../../events/agents/teams.js";
import type { Fingerprint } from "../../events/fields.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import { keyOf, required, rows, under } from "../table.js";

export interface Team {
  readonly name: string;
  readonly mode: TeamMode;
  readonly epoch: number;
  /** The fence of its latest registration. */
  readonly fence: number;
  readonly createdAt: string;
  readonly source?: Install | undefined;
  readonly rivals: readonly Install[];
}

/** A name in a team, with its latest registration. The row outlives that, so that generations only rise. */
export interface Member {
  readonly team: string;
  readonly agent: string;
  readonly state: "imported" | "provisioning" | "active" | "terminating" | "left";
  readonly since: string;
  /** Both are 0 for a name that was only imported. */
  readonly generation: number;
  readonly fence: number;
  /** A seat's registration has one. An agmsg roster may give any number. */
  readonly workplaces: readonly Workplace[];
  readonly seat?: string;
  readonly spawn?: string;
  readonly controlRevoked?: true;
}

export interface Seat {
  readonly id: string;
  readonly fingerprint: Fingerprint;
  readonly watches?: string | undefined;
  readonly names: readonly Pick<Member, "team" | "agent">[];
}

export interface TeamRows {
  /** By `nameKey` of the team. */
  teams: Team;
  /** By `nameKey` of the team and the agent. */
  members: Member;
  /** By id. */
  seats: Seat;
}

type State = StateOf<TeamRows>;
type Tables = TablesOf<TeamRows>;

/** These names may hold spaces, which a key's parts may not. */
export function nameKey(...names: readonly string[]): string {
  return keyOf(...names.map((name) => name.replaceAll("%", "%25").replaceAll(" ", "%20")));
}

export function memberOf(state: State, { team, agent }: Pick<Member, "team" | "agent">): Member | undefined {
  return state.members.get(nameKey(team, agent));
}

export function membersOf(state: State, team: string): Member[] {
  return rows(state.members, { prefix: under(nameKey(team)) });
}

/** A watcher's seat never ends, so that its host can still report. It can do nothing to any other spawn. */
export function seatIsLive(seat: Seat | undefined): seat is Seat {
  return seat !== undefined && (seat.watches !== undefined || seat.names.length > 0);
}

export function sameInstall(a: Install | undefined, b: Install | undefined): boolean {
  return a?.host === b?.host && a?.root === b?.root;
}

export function amendMember(
  tables: Tables,
  { team, agent }: Pick<Member, "team" | "agent">,
  change: Partial<Member>,
): void {
  const key = nameKey(team, agent);
  tables.members.set(key, { ...required(tables.members, key), ...change });
}

function amendTeam(tables: Tables, name: string, change: (team: Team) => Partial<Team>): void {
  const team = required(tables.teams, nameKey(name));
  tables.teams.set(nameKey(name), { ...team, ...change(team) });
}

export function register(tables: Tables, member: Member & { readonly seat: string }): void {
  const { team, agent, fence } = member;
  const seat = required(tables.seats, member.seat);
  tables.members.set(nameKey(team, agent), member);
  tables.seats.set(seat.id, { ...seat, names: [...seat.names, { team, agent }] });
  amendTeam(tables, team, () => ({ fence }));
}

export function retire(tables: Tables, { team, agent }: Pick<Member, "team" | "agent">, at: string): void {
  const seat = tables.seats.get(memberOf(tables, { team, agent })?.seat ?? "");
  amendMember(tables, { team, agent }, { state: "left", since: at });
  if (seat === undefined) return;
  tables.seats.set(seat.id, {
    ...seat,
    names: seat.names.filter((held) => held.team !== team || held.agent !== agent),
  });
}

export const teamTables: Projection<TeamRows> = {
  tables: ["teams", "members", "seats"],
  folds: {
    TeamCreated(tables, { at, data: { team: name, source } }) {
      const mode = source === undefined ? "typed" : "dormant";
      tables.teams.set(nameKey(name), { name, mode, epoch: 1, fence: 0, createdAt: at, source, rivals: [] });
    },
    TeamModeChanged: (tables, { data: { team, mode, epoch } }) => amendTeam(tables, team, () => ({ mode, epoch })),
    TeamContested: (tables, { data: { team, rival, withdrawn } }) =>
      amendTeam(tables, team, ({ rivals }) => ({
        rivals: withdrawn ? rivals.filter((known) => !sameInstall(known, rival)) : [...rivals, rival],
      })),
    SeatIssued(tables, { data: { seat: id, watches, fingerprint } }) {
      tables.seats.set(id, { id, fingerprint, watches, names: [] });
    },
    AgentJoined: (tables, { at, data: { type, project, ...held } }) =>
      register(tables, { ...held, state: "active", since: at, workplaces: [{ type, project }] }),
    AgentImported(tables, { at, data: { team, agent, registrations: workplaces } }) {
      const unheld = { state: "imported", generation: 0, fence: 0 } as const;
      tables.members.set(nameKey(team, agent), { team, agent, ...unheld, since: at, workplaces });
    },
    ControllerRevoked: (tables, { data }) => amendMember(tables, data, { controlRevoked: true }),
    AgentLeft: (tables, { at, data }) => retire(tables, data, at),
  },
};
