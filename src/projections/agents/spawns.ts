import type { Placement, SpawnEndCause } from "../../events/agents/controls.js";
import type { Controller } from "../../events/agents/teams.js";
import type { Fingerprint } from "../../events/fields.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import { keyOf, required } from "../table.js";
import { amendMember, nameKey, register, retire, type TeamRows } from "./teams.js";

/** One generation of a worker. */
export interface Spawn {
  readonly id: string;
  readonly team: string;
  readonly agent: string;
  readonly generation: number;
  readonly state: "provisioning" | "active" | "terminating" | "ended";
  readonly epoch: number;
  readonly controller: Controller;
  readonly capability: Fingerprint;
  readonly watcher: string;
  readonly host: string;
  readonly allowRemote: boolean;
  readonly graceMs: number;
  readonly startedAt: string;
  readonly readyBy: number;
  readonly readyAt?: string;
  readonly placement?: Placement;
  readonly grant?: string | undefined;
  readonly renews?: boolean;
  /** The ids of its controls that have no result yet. */
  readonly openControls: readonly string[];
  readonly recoveryRequired: boolean;
  readonly end?: { readonly cause: SpawnEndCause; readonly at: string; readonly exitCode?: number | undefined };
}

export interface SpawnRows {
  /** By id. */
  spawns: Spawn;
  /** Ids, by team, agent and generation. */
  agentSpawns: string;
  /** The ids of those that are provisioning, by deadline and id. */
  provisioning: string;
}

type State = StateOf<SpawnRows>;
type Tables = TablesOf<SpawnRows & TeamRows>;

export function spawnAt(state: State, target: Pick<Spawn, "team" | "agent" | "generation">): Spawn | undefined {
  return state.spawns.get(state.agentSpawns.get(keyOf(nameKey(target.team, target.agent), target.generation)) ?? "");
}

export function amendSpawn(tables: Tables, id: string, change: Partial<Spawn>): void {
  const spawn = required(tables.spawns, id);
  tables.spawns.set(id, { ...spawn, ...change });
  if (spawn.state === "provisioning") tables.provisioning.delete(keyOf(spawn.readyBy, id));
}

export const spawnTables: Projection<SpawnRows, TeamRows> = {
  tables: ["spawns", "agentSpawns", "provisioning"],
  folds: {
    SpawnStarted(tables, { at, data }) {
      const { spawn: id, team, agent, generation, fence, seat, type, project } = data;
      const { epoch, controller, capability, watcher, host, allow_remote: allowRemote, grace_ms: graceMs } = data;
      const target = { team, agent, generation, state: "provisioning" } as const;
      const readyBy = Date.parse(data.ready_by);
      const terms = { epoch, controller, capability, watcher, host, allowRemote, graceMs, readyBy };
      tables.spawns.set(id, { id, ...target, ...terms, startedAt: at, openControls: [], recoveryRequired: false });
      tables.agentSpawns.set(keyOf(nameKey(team, agent), generation), id);
      tables.provisioning.set(keyOf(readyBy, id), id);
      register(tables, { ...target, since: at, fence, seat, spawn: id, workplaces: [{ type, project }] });
    },
    SpawnReady(tables, { at, data }) {
      const { placement, grant, renews } = data;
      amendSpawn(tables, data.spawn, { state: "active", readyAt: at, placement, grant, renews });
      amendMember(tables, data, { state: "active", since: at });
    },
    SpawnEnded(tables, { at, data }) {
      const end = { cause: data.cause, at, exitCode: data.exit_code };
      amendSpawn(tables, data.spawn, { state: "ended", recoveryRequired: false, end });
      retire(tables, data, at);
    },
  },
};
