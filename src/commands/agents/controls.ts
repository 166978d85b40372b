import {
  type ControlReason,
  type ControlRequest,
  despawnOperation,
  type Findings,
} from "../../events/agents/controls.js";
import type { Actor } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { type Control, rejectionWindowMs } from "../../projections/agents/controls.js";
import type { Spawn } from "../../projections/agents/spawns.js";
import { memberOf, nameKey } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { keyOf, required } from "../../projections/table.js";
import { refuseIfSuspended } from "../authority.js";
import { accept, type Decider, type Decision, type Declined, isDeclined, isoTime, refuse, reply } from "../decision.js";
import { aboutControl } from "./endings.js";
import { refuseUnlessTyped } from "./modes.js";
import { namesHeld, refuseAmbiguous } from "./seats.js";
import { controllerHolds, watchedSpawn } from "./spawns.js";

const controlLifeMsMax = 3_600_000;
export const claimMs = 5000;
/** What an applying watcher gets on top of the worker's grace period, before it counts as lost. */
export const applyMarginMs = 20_000;
const openControlsPerTargetMax = 16;
/** For one seat, in each `rejectionWindowMs`. Past it, a control that would be rejected is refused unrecorded. */
export const recordedRejectionsMax = 30;

type Stop = { readonly state: "rejected" | "expired"; readonly reason?: ControlReason };

const rejected = (reason: ControlReason): Stop => ({ state: "rejected", reason });

function changing(control: string, event: NewEvent): Decision<Control> {
  return accept([event], (after) => required(after.controls, control));
}

function stopping(
  control: Control,
  stop: Stop,
  semantics: number,
  claim: string,
  findings?: Findings,
): Decision<Control> {
  const data = { ...aboutControl(control), ...stop, claim, findings, semantics };
  return changing(control.id, { type: "ControlRefused", data });
}

/** What has to hold at the request, again at the claim, and once more in the commit that authorizes the effect. */
function recheck(state: State, request: ControlRequest, spawn: Spawn, now: number): Stop | undefined {
  if (!controllerHolds(state, spawn)) return rejected("controller_revoked");
  if (spawn.state === "ended") return rejected("target_gone");
  if (spawn.state === "provisioning") return rejected("target_not_ready");
  if (spawn.state === "terminating") return rejected("target_reserved");
  if (request.epoch !== required(state.teams, nameKey(spawn.team)).epoch) return rejected("stale_epoch");
  return Date.parse(request.expires_at) <= now ? { state: "expired" } : undefined;
}

/** Authority comes first, so that anyone but the controller learns one thing only. */
function admission(state: State, seat: string, request: ControlRequest, held: boolean, now: number): Stop | undefined {
  if (request.operation !== despawnOperation.operation || request.version !== despawnOperation.version) {
    return rejected("unknown_operation");
  }
  const spawn = state.spawns.get(memberOf(state, request)?.spawn ?? "");
  if (spawn?.controller.seat !== seat || spawn.controller.agent !== (request.as ?? spawn.controller.agent)) {
    return rejected("not_controller");
  }
  if (spawn.generation !== request.generation) return rejected("stale_generation");
  if (!held) return rejected("bad_capability");
  const full = spawn.openControls.length >= openControlsPerTargetMax;
  return recheck(state, request, spawn, now) ?? (full ? rejected("too_many") : undefined);
}

function asksTheSame(a: ControlRequest, b: ControlRequest): boolean {
  return (["operation", "version", "team", "agent", "generation", "as"] as const).every((key) => a[key] === b[key]);
}

function refuseUnrecorded(state: State, seat: string, request: ControlRequest, now: number): Declined | undefined {
  if (Date.parse(request.expires_at) > now + controlLifeMsMax) {
    return refuse("invalid_arg", `expires_at: must be at most ${controlLifeMsMax / 1000} seconds from now`);
  }
  const held = namesHeld(state, seat, request.team);
  if (held.length === 0) return undefined;
  return refuseAmbiguous(held, request) ?? refuseUnlessTyped(required(state.teams, nameKey(request.team)));
}

function refuseFlood(state: State, seat: string, now: number): Declined | undefined {
  const { since = 0, count = 0 } = state.turnedAway.get(seat) ?? {};
  if (count < recordedRejectionsMax || now < since || now >= since + rejectionWindowMs) return undefined;
  return refuse("too_many", `${count} of this seat's controls were rejected within a minute; wait before the next`);
}

/** `capabilityHeld` says whether the caller showed the control capability of the generation that it names. */
export function requestControl(request: ControlRequest, capabilityHeld: boolean): Decider<Control> {
  return (state, { actor: { id: seat = "" }, now, newId, semantics }) => {
    const earlier = state.controls.get(state.replayKeys.get(keyOf(seat, request.replay_key)) ?? "");
    if (earlier !== undefined && asksTheSame(earlier.request, request)) return reply(earlier);
    const stop = earlier === undefined ? admission(state, seat, request, capabilityHeld, now) : rejected("replayed");
    const refusal = refuseUnrecorded(state, seat, request, now) ?? (stop && refuseFlood(state, seat, now));
    if (refusal !== undefined) return refusal;

    const control = newId("ctl");
    const outcome = stop ?? { state: "pending" as const };
    const data = { control, ...request, capability_held: capabilityHeld, ...outcome, semantics: semantics.version };
    return changing(control, { type: "ControlRequested", data });
  };
}

/** Any other caller is told the same as for a control that does not exist. */
function watchedControl(state: State, actor: Actor, id: string): { control: Control; spawn: Spawn } | Declined {
  const spawn = watchedSpawn(state, actor);
  if (isDeclined(spawn)) return spawn;
  const control = state.controls.get(id);
  return control?.spawn === spawn.id ? { control, spawn } : refuse("not_found", `this worker has no control ${id}`);
}

function refuseWhileClosed(state: State, { team }: Spawn): Declined | undefined {
  return refuseIfSuspended(state) ?? refuseUnlessTyped(required(state.teams, nameKey(team)));
}

/** Answers the control as it then stands, which is claimed unless it has gone further. */
export function claimControl(id: string, claim: string): Decider<Control> {
  return (state, { actor, now, semantics }) => {
    const watched = watchedControl(state, actor, id);
    if (isDeclined(watched)) return watched;
    const { control, spawn } = watched;
    if (control.state !== "pending" && control.state !== "claimed") return reply(control);
    const closed = refuseWhileClosed(state, spawn);
    if (closed !== undefined) return closed;
    if (control.claim !== undefined && now < control.claim.until) {
      return control.claim.id === claim
        ? reply(control)
        : refuse("conflict", `${id} is claimed; only an expired claim is taken over`);
    }
    const stop = recheck(state, control.request, spawn, now);
    if (stop !== undefined) return stopping(control, stop, semantics.version, claim);
    return changing(id, {
      type: "ControlClaimed",
      data: { ...aboutControl(control), claim, until: isoTime(now + claimMs) },
    });
  };
}

function refuseFindings({ local, in_place }: Findings, { allowRemote }: Spawn): Stop | undefined {
  if (!local && !allowRemote) return rejected("not_local");
  return in_place ? undefined : rejected("stale_placement");
}

/**
 * The point at which the effect happens or does not. A revocation that is committed before it wins, and one after it
 * does not stop the teardown. The claim's holder may ask again, and gets the same authorization.
 */
export function authorizeControl(id: string, findings: Findings): Decider<Control> {
  return (state, { actor, now, newId, semantics }) => {
    const watched = watchedControl(state, actor, id);
    if (isDeclined(watched)) return watched;
    const { control, spawn } = watched;
    if (control.claim?.id !== findings.claim) return refuse("conflict", `${id} is not held by this claim`);
    if (control.state !== "claimed") return reply(control);
    const closed = refuseWhileClosed(state, spawn);
    if (closed !== undefined) return closed;
    if (now >= control.claim.until) return refuse("conflict", `the claim on ${id} has expired; claim it again`);
    const stop = recheck(state, control.request, spawn, now) ?? refuseFindings(findings, spawn);
    if (stop !== undefined) return stopping(control, stop, semantics.version, findings.claim, findings);

    const effect = { authorization: newId("eff"), findings, apply_by: isoTime(now + spawn.graceMs + applyMarginMs) };
    return changing(id, {
      type: "ControlAuthorized",
      data: { ...aboutControl(control), ...effect, semantics: semantics.version },
    });
  };
}
