import {
  type Placement,
  provisioningMsMax,
  type ReportedCause,
  type SpawnTerms,
} from "../../events/agents/controls.js";
import type { Actor, Fingerprint } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import type { Spawn } from "../../projections/agents/spawns.js";
import { type Member, memberOf, nameKey } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { refuseIfSuspended } from "../authority.js";
import { accept, type Decider, type Decision, type Declined, isDeclined, isoTime, refuse, reply } from "../decision.js";
import { refuseUnlessLive } from "../grants/run-grants.js";
import { aboutSpawn, endingControl, endingSpawn, openControlsOf } from "./endings.js";
import { refuseUnlessTyped } from "./modes.js";
import type { NewSeat } from "./roster.js";
import { actingMember, controllerOf } from "./seats.js";

export interface StartSpawn {
  readonly terms: SpawnTerms;
  readonly as?: string | undefined;
  readonly capability: Fingerprint;
  readonly worker: NewSeat;
  readonly watcher: NewSeat;
}

function changing(spawn: string, events: readonly NewEvent[]): Decision<Spawn> {
  return accept(events, (after) => required(after.spawns, spawn));
}

/** The spawn that the calling seat is the watcher of. No other seat has any say over it. */
export function watchedSpawn(state: State, actor: Actor): Spawn | Declined {
  const spawn = state.spawns.get(state.seats.get(actor.id ?? "")?.watches ?? "");
  return spawn ?? refuse("forbidden", "only the watcher that a worker was spawned with may do this");
}

export function controllerHolds(state: State, { team, controller }: Spawn): boolean {
  const now = memberOf(state, { team, agent: controller.agent });
  const same = now?.seat === controller.seat && now.generation === controller.generation;
  return same && now.fence === controller.fence && now.controlRevoked === undefined;
}

/** A controller may start over on its own unfinished spawn, which has run nothing yet. */
function freeing(state: State, holder: Member | undefined, actor: Actor, now: number): NewEvent[] | Declined {
  if (holder === undefined || holder.state === "left" || holder.state === "imported") return [];
  const spawn = state.spawns.get(holder.spawn ?? "");
  if (spawn?.state === "provisioning" && spawn.controller.seat === actor.id) {
    return endingSpawn(state, spawn, { cause: "superseded" }, now);
  }
  const verb = spawn?.recoveryRequired ? "recover" : "despawn";
  const next =
    spawn === undefined ? "choose another name" : `first run: txco agent ${verb} ${spawn.team} ${spawn.agent}`;
  return refuse("conflict", `${holder.agent} is already ${holder.state} in the team ${holder.team}; ${next}`);
}

export function startSpawn({ terms, as, capability, worker, watcher }: StartSpawn): Decider<Spawn> {
  return (state, { actor, now }) => {
    const lead = actingMember(state, actor, { team: terms.team, as });
    if (isDeclined(lead)) return lead;
    if (lead.state !== "active") return refuse("not_live", `${lead.agent} is being despawned, and starts no worker`);
    const team = required(state.teams, nameKey(terms.team));
    const closed = refuseUnlessTyped(team);
    if (closed !== undefined) return closed;
    if (state.spawns.get(terms.spawn) !== undefined) return refuse("conflict", `${terms.spawn} is taken; use a new id`);
    const latest = memberOf(state, terms);
    const freed = freeing(state, latest, actor, now);
    if (isDeclined(freed)) return freed;

    const counters = { generation: (latest?.generation ?? 0) + 1, fence: team.fence + 1, epoch: team.epoch };
    const authority = { controller: controllerOf(lead), capability, seat: worker.seat, watcher: watcher.seat };
    return changing(terms.spawn, [
      ...freed,
      { type: "SeatIssued", data: worker },
      { type: "SeatIssued", data: { ...watcher, watches: terms.spawn } },
      {
        type: "SpawnStarted",
        data: { ...terms, ...counters, ...authority, ready_by: isoTime(now + provisioningMsMax) },
      },
    ]);
  };
}

export interface Staged {
  readonly placement: Placement;
  /** A run grant whose token the watcher showed. */
  readonly grant?: string | undefined;
  readonly renews: boolean;
}

function refuseActivation(state: State, spawn: Spawn, { placement, grant }: Staged, now: number): Declined | undefined {
  const team = required(state.teams, nameKey(spawn.team));
  const again = "spawn it again";
  if (spawn.state !== "provisioning") return refuse("not_live", `the spawn is ${spawn.end?.cause ?? spawn.state}`);
  if (now >= spawn.readyBy) return refuse("not_live", `the worker was not ready in ${provisioningMsMax} ms; ${again}`);
  if (team.epoch !== spawn.epoch) return refuse("conflict", `the team's mode changed during the spawn; ${again}`);
  if (!controllerHolds(state, spawn)) return refuse("forbidden", "the controller left the team during the spawn");
  if (placement.host !== spawn.host) return refuse("invalid_arg", "placement.host: must be the host that spawned it");
  const granted = state.runGrants.get(grant ?? "");
  return refuseIfSuspended(state) ?? (granted && refuseUnlessLive(state, granted, now));
}

/** The one commit that admits work: before it the program has not started, and its seat is refused. */
export function activateSpawn(staged: Staged): Decider<Spawn> {
  return (state, { actor, now }) => {
    const spawn = watchedSpawn(state, actor);
    if (isDeclined(spawn)) return spawn;
    const ready: NewEvent = { type: "SpawnReady", data: { ...aboutSpawn(spawn), ...staged } };
    return refuseActivation(state, spawn, staged, now) ?? changing(spawn.id, [ready]);
  };
}

export interface Report {
  /** `survived`: the authorized teardown left something alive. */
  readonly outcome: ReportedCause | "survived";
  readonly authorization?: string | undefined;
  readonly exit_code?: number | undefined;
}

/** Records what the worker's own host has already done or seen. Nothing acts on it. */
export function recordReport({ outcome, authorization, exit_code }: Report): Decider<Spawn> {
  return (state, { actor, now }) => {
    const spawn = watchedSpawn(state, actor);
    if (isDeclined(spawn)) return spawn;
    if (spawn.state === "ended") return reply(spawn);
    if (outcome !== "survived") {
      const end = { cause: outcome, exit_code, authorization: outcome === "despawned" ? authorization : undefined };
      return changing(spawn.id, endingSpawn(state, spawn, end, now));
    }
    return changing(
      spawn.id,
      openControlsOf(state, spawn)
        .filter((control) => control.state === "applying" && control.authorization === authorization)
        .map((control) => endingControl(control, { state: "failed", reason: "teardown_failed" })),
    );
  };
}
