import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { OpResult } from "../../client/index.js";
import { localUrl, readSeatFile, writeSeatFile } from "../../lifecycle/seat-file.js";
import { dataFolder } from "../../system/data-folder.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { note, type Session } from "../session.js";
import { adminClient, relocated, teamClient } from "./connection.js";

export interface Acting {
  as?: string;
}

export interface WorkplaceFlags {
  type: string;
  project?: string;
}

/** One folder has one name, through whichever link it is reached. */
export function canonicalProject({ project = "." }: WorkplaceFlags): string {
  if (statSync(project, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(project);
  throw usageError(`--project: ${project} is not a folder`);
}

/** A seat is shown once, so it is not asked for until it can be kept. */
function requireWritable(path: string): void {
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch {
    throw usageError(`--seat-out: the folder ${dirname(path)} is missing, or cannot be written to`);
  }
}

export async function join(
  session: Session,
  flags: WorkplaceFlags & { seatOut?: string },
  team: string,
  agent: string,
): Promise<void> {
  const { TXCO_SEAT, TXCO_TOKEN } = process.env;
  const given = flags.seatOut || TXCO_SEAT;
  if (!given) throw usageError("name the file that is to hold the seat, with --seat-out");
  const path = resolve(given);
  if (TXCO_SEAT && !TXCO_TOKEN && resolve(TXCO_SEAT) !== path) {
    throw usageError(
      "only an admin issues a seat; unset TXCO_SEAT, or leave out --seat-out to add the name to this one",
    );
  }
  requireWritable(path);
  const client = adminClient(session);
  const held = readSeatFile(path);
  if (held !== undefined && (relocated(held).url !== client.url || held.tenant !== client.tenant)) {
    throw usageError(
      `${path} holds a seat of the tenant ${held.tenant} at ${held.url}; name another file, or remove it`,
    );
  }
  const params = { team, agent, type: flags.type, project: canonicalProject(flags), seat_token: held?.token };
  const { token = held?.token ?? "", ...joined } = await client.call("agent/join", params);
  const { root } = dataFolder(session.data);
  const data = localUrl({ data: root }) === client.url ? root : held?.data;
  writeSeatFile(path, relocated({ ...held, url: client.url, tenant: client.tenant, data, token }));
  if (joined.rebound)
    note(`${agent} had an earlier registration. That has ended, and with it the control of its workers.`);
  session.record({ ...joined, seat_file: path });
}

export async function leave(session: Session, { as }: Acting, team: string): Promise<void> {
  session.record(await teamClient(session).call("agent/leave", { team, as }));
}

const teamColumns: Column<OpResult<"agent/teams">["items"][number]>[] = [
  { header: "TEAM", value: (team) => team.team },
  { header: "MODE", value: (team) => team.mode },
  { header: "EPOCH", value: (team) => team.epoch },
  { header: "IMPORTED FROM", value: (team) => team.source?.root },
];

const memberColumns: Column<OpResult<"agent/list">["items"][number]>[] = [
  { header: "AGENT", value: (member) => member.agent },
  { header: "STATE", value: (member) => (member.recovery_required ? "recovery_required" : member.state) },
  { header: "GEN", value: (member) => member.generation },
  {
    header: "CONTROLLER",
    value: ({ spawn }) => spawn && spawn.controller.agent + (spawn.controller.revoked ? " (revoked)" : ""),
  },
  { header: "UNREAD", value: (member) => member.unread },
  { header: "TYPE", value: (member) => member.type },
  { header: "PROJECT", value: (member) => member.project },
];

export async function list(session: Session, { all }: { all?: boolean }, team?: string): Promise<void> {
  const client = teamClient(session);
  if (team === undefined) return session.listResult(await client.call("agent/teams", {}), teamColumns, "No teams.");
  await session.listResult(await client.call("agent/list", { team, include_left: all }), memberColumns, "No agents.");
}

const controlColumns: Column<OpResult<"agent/control">>[] = [
  { header: "CONTROL", value: (control) => control.id },
  { header: "GEN", value: (control) => control.generation },
  { header: "STATE", value: (control) => control.state },
  { header: "REASON", value: (control) => control.reason },
  { header: "SINCE", value: (control) => control.steps.at(-1)?.at },
  { header: "RID", value: (control) => control.rid },
];

export async function status(
  session: Session,
  { limit }: { limit?: number },
  team: string,
  agent: string,
): Promise<void> {
  const found = await teamClient(session).call("agent/status", { team, agent, limit });
  if (session.json) return session.record(found);
  const { generations: _generations, now: _now, controls, more, ...registration } = found;
  session.record(registration);
  process.stdout.write("\n");
  await session.list(controls, controlColumns, "No controls.");
  if (more) note("There are earlier generations or controls; see them with --limit and --json.");
}
