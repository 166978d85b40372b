import type { ControlReason, SpawnEndCause } from "../../events/agents/controls.js";
import type { EventData, NewEvent } from "../../events/index.js";
import type { Control } from "../../projections/agents/controls.js";
import type { Spawn } from "../../projections/agents/spawns.js";
import { nameKey } from "../../projections/agents/teams.js";
import { runKey } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required, rows } from "../../projections/table.js";
import { accept, type Decider } from "../decision.js";
import { dueExpiry, isLive } from "../grants/expiry.js";
import { closing } from "../grants/run-grants.js";
import { revokingControl } from "./seats.js";

const endingsPerSweepMax = 50;

export interface Result {
  readonly state: EventData<"ControlEnded">["state"];
  readonly reason?: ControlReason | undefined;
}

const actorLost: Result = { state: "indeterminate", reason: "actor_lost" };

export function aboutControl({ id, request }: Control): { control: string; team: string; agent: string } {
  return { control: id, team: request.team, agent: request.agent };
}

export function aboutSpawn({ id, team, agent, generation }: Spawn): Omit<EventData<"SpawnEnded">, "cause"> {
  return { spawn: id, team, agent, generation };
}

export function endingControl(control: Control, result: Result): NewEvent {
  return { type: "ControlEnded", data: { ...aboutControl(control), ...result } };
}

export function openControlsOf(state: State, spawn: Spawn): Control[] {
  return spawn.openControls.map((id) => required(state.controls, id));
}

/** A renewed grant has another id, so it is found by its run, and must still be the same minter's and principal's. */
function closingGrant(state: State, spawn: Spawn, reason: string, now: number): NewEvent[] {
  const first = state.runGrants.get(spawn.grant ?? "");
  if (first === undefined) return [];
  const latest = required(state.runGrants, required(state.runs, runKey(first.stack, first.run)));
  const renewed = spawn.renews && latest.principal === first.principal && latest.credential === first.credential;
  const grant = renewed ? latest : first;
  return isLive(grant, now) ? closing(grant, reason) : dueExpiry(grant, now);
}

export interface SpawnEnd {
  readonly cause: SpawnEndCause;
  readonly exit_code?: number | undefined;
  /** The authorization under which the watcher tore it down. */
  readonly authorization?: string | undefined;
}

/** Everything that ends with a worker: its open controls, its own control of others, and its run grant. */
export function endingSpawn(state: State, spawn: Spawn, { authorization, ...end }: SpawnEnd, now: number): NewEvent[] {
  const resultOf = (control: Control): Result => {
    if (control.state !== "applying") return { state: "rejected", reason: "target_gone" };
    return control.authorization === authorization ? { state: "completed" } : actorLost;
  };
  return [
    ...openControlsOf(state, spawn).map((control) => endingControl(control, resultOf(control))),
    ...revokingControl(required(state.members, nameKey(spawn.team, spawn.agent))),
    { type: "SpawnEnded", data: { ...aboutSpawn(spawn), ...end } },
    ...closingGrant(state, spawn, end.cause, now),
  ];
}

/** Controls and spawns never lapse together: a worker that is provisioning has no open control. */
function lapsed(state: State, now: number, limit: number): NewEvent[] {
  const controls = rows(state.openControls, { limit }).map((id) => required(state.controls, id));
  const spawns = rows(state.provisioning, { limit }).map((id) => required(state.spawns, id));
  return [
    ...controls
      .filter(({ dueAt }) => dueAt <= now)
      .map((control) => endingControl(control, control.state === "applying" ? actorLost : { state: "expired" })),
    ...spawns
      .filter(({ readyBy }) => readyBy <= now)
      .flatMap((spawn) => endingSpawn(state, spawn, { cause: "abandoned" }, now)),
  ];
}

export function lapsesDue(state: State, now: number, max: number): number {
  return lapsed(state, now, max).filter(({ type }) => type === "ControlEnded" || type === "SpawnEnded").length;
}

/** Records what time alone decides: an expired control, a lost applying watcher, a spawn that never got ready. */
export const sweepLapses: Decider<void> = (state, { now }) =>
  accept(lapsed(state, now, endingsPerSweepMax), () => undefined);
