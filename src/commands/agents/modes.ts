import type { Install, TeamMode } from "../../events/agents/teams.js";
import { nameKey, sameInstall, type Team } from "../../projections/agents/teams.js";
import { required } from "../../projections/table.js";
import { accept, type Decider, type Declined, isDeclined, refuse, reply } from "../decision.js";
import { visibleTeam } from "./seats.js";

const nextMode: Record<TeamMode, TeamMode> = {
  dormant: "preparing",
  preparing: "typed",
  typed: "maintenance",
  maintenance: "typed",
};

/** Spawns, requests, claims and authorizations all pass this gate. It records nothing. */
export function refuseUnlessTyped({ name, mode }: Team): Declined | undefined {
  if (mode === "typed") return undefined;
  const next = `an admin opens it with: txco agent mode ${name} typed`;
  return refuse("conflict", `the mode of the team ${name} is ${mode}, so it takes no spawn or control; ${next}`);
}

export interface ChangeMode {
  readonly team: string;
  readonly mode: TeamMode;
  /** The install in which the caller, on its host, has just found no live watcher and nothing new. */
  readonly drained?: Install | undefined;
}

function refuseCutover({ name, source, rivals }: Team, drained: Install | undefined): Declined | undefined {
  const [rival] = rivals;
  if (rival !== undefined) {
    const next = "remove the team there, and run txco agent import on that install again";
    return refuse("conflict", `the agmsg install ${rival.root} on ${rival.host} also claims the team ${name}; ${next}`);
  }
  if (sameInstall(source, drained)) return undefined;
  return refuse("conflict", `the cutover has to check ${source?.root}; run txco agent mode on the host that has it`);
}

export function changeMode({ team: name, mode, drained }: ChangeMode): Decider<Team> {
  return (state, { actor }) => {
    const team = visibleTeam(state, actor, name);
    if (isDeclined(team)) return team;
    if (team.mode === mode) return reply(team);
    if (nextMode[team.mode] !== mode) {
      return refuse("conflict", `the mode of ${name} is ${team.mode}, which leads only to ${nextMode[team.mode]}`);
    }
    const refusal = team.mode === "preparing" ? refuseCutover(team, drained) : undefined;
    const data = { team: name, mode, epoch: team.epoch + 1 };
    return refusal ?? accept([{ type: "TeamModeChanged", data }], (after) => required(after.teams, nameKey(name)));
  };
}
