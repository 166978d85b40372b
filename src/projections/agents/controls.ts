import type { ControlReason, ControlRequest, ControlState } from "../../events/agents/controls.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import type { Projection, TablesOf } from "../projection.js";
import { keyOf, required, rows } from "../table.js";
import { amendSpawn, type SpawnRows, spawnAt } from "./spawns.js";
import { amendMember, nameKey, type TeamRows } from "./teams.js";

export const rejectionWindowMs = 60_000;

export interface Control {
  readonly id: string;
  readonly request: ControlRequest;
  /** The seat that submitted it. */
  readonly issuer: string;
  readonly rid: string;
  /** Its target, if it was admitted. */
  readonly spawn?: string | undefined;
  readonly state: ControlState;
  readonly reason?: ControlReason | undefined;
  /** When it ends by itself, if it is still open: its expiry, or once it is applying, the time allowed for that. */
  readonly dueAt: number;
  readonly claim?: { readonly id: string; readonly until: number };
  readonly authorization?: string;
  /** When it first came to each state. */
  readonly steps: readonly { readonly state: ControlState; readonly at: string; readonly position: number }[];
}

export interface ControlRows {
  /** By id. */
  controls: Control;
  /** Ids, by team, agent and position. */
  agentControls: string;
  /** The ids of those with no result yet, by `dueAt` and id. */
  openControls: string;
  /** Ids, by issuer and replay key. */
  replayKeys: string;
  /** How many of a seat's controls were turned away lately, by seat. */
  turnedAway: { readonly since: number; readonly count: number };
}

type Tables = TablesOf<ControlRows & SpawnRows & TeamRows>;

export function isOpen({ state }: Pick<Control, "state">): boolean {
  return state === "pending" || state === "claimed" || state === "applying";
}

type Moment = Pick<LedgerEvent, "at" | "position">;

function advance(
  tables: Tables,
  id: string,
  { at, position }: Moment,
  change: Partial<Control> & Pick<Control, "state">,
): Control {
  const before = required(tables.controls, id);
  const steps = before.state === change.state ? before.steps : [...before.steps, { state: change.state, at, position }];
  const control = { ...before, ...change, steps };
  tables.controls.set(id, control);
  tables.openControls.delete(keyOf(before.dueAt, id));
  if (isOpen(control)) tables.openControls.set(keyOf(control.dueAt, id), id);
  return control;
}

function end(tables: Tables, id: string, moment: Moment, result: Pick<Control, "state" | "reason">): void {
  const spawn = required(tables.spawns, advance(tables, id, moment, result).spawn ?? "");
  amendSpawn(tables, spawn.id, {
    openControls: spawn.openControls.filter((open) => open !== id),
    recoveryRequired: spawn.recoveryRequired || result.state === "failed" || result.state === "indeterminate",
  });
}

function endAsRecorded(tables: Tables, event: LedgerEvent<"ControlRefused" | "ControlEnded">): void {
  end(tables, event.data.control, event, { state: event.data.state, reason: event.data.reason });
}

export function requestOf(recorded: EventData<"ControlRequested">): ControlRequest {
  const {
    control: _id,
    capability_held: _held,
    state: _state,
    reason: _reason,
    semantics: _semantics,
    ...request
  } = recorded;
  return request;
}

function countTurnedAway(tables: Tables, seat: string, now: number): void {
  const { since, count } = tables.turnedAway.get(seat) ?? { since: now, count: 0 };
  const sameWindow = since <= now && now < since + rejectionWindowMs;
  tables.turnedAway.set(seat, sameWindow ? { since, count: count + 1 } : { since: now, count: 1 });
}

function admit(tables: Tables, { at, position, rid, actor, data }: LedgerEvent<"ControlRequested">): void {
  const { control: id, state, reason } = data;
  const request = requestOf(data);
  const issuer = actor.id ?? "";
  const spawn = state === "pending" ? spawnAt(tables, request) : undefined;
  const dueAt = Date.parse(request.expires_at);
  const steps = [{ state, at, position }];
  tables.controls.set(id, { id, request, issuer, rid, spawn: spawn?.id, state, reason, dueAt, steps });
  tables.agentControls.set(keyOf(nameKey(request.team, request.agent), position), id);
  if (reason !== "replayed") tables.replayKeys.set(keyOf(issuer, request.replay_key), id);
  if (spawn === undefined) {
    countTurnedAway(tables, issuer, Date.parse(at));
  } else {
    tables.openControls.set(keyOf(dueAt, id), id);
    amendSpawn(tables, spawn.id, { openControls: [...spawn.openControls, id] });
  }
}

export const controlTables: Projection<ControlRows, SpawnRows & TeamRows> = {
  tables: ["controls", "agentControls", "openControls", "replayKeys", "turnedAway"],
  folds: {
    ControlRequested: admit,
    ControlClaimed(tables, event) {
      const { control, claim, until } = event.data;
      advance(tables, control, event, { state: "claimed", claim: { id: claim, until: Date.parse(until) } });
    },
    ControlAuthorized(tables, event) {
      const { control, authorization, apply_by } = event.data;
      const { spawn } = advance(tables, control, event, {
        state: "applying",
        authorization,
        dueAt: Date.parse(apply_by),
      });
      amendSpawn(tables, spawn ?? "", { state: "terminating" });
      amendMember(tables, event.data, { state: "terminating", since: event.at });
    },
    ControlRefused: endAsRecorded,
    ControlEnded: endAsRecorded,
    LedgerRestored(tables, event) {
      for (const id of rows(tables.openControls)) {
        // The effect of one that was applying may lie in the abandoned history.
        const state = required(tables.controls, id).state === "applying" ? "indeterminate" : "rejected";
        end(tables, id, event, { state, reason: "restored" });
      }
    },
  },
};
