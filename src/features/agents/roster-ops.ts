import * as z from "zod";
import { changeMode } from "../../commands/agents/modes.js";
import { joinTeam, leaveTeam, noSuchMember } from "../../commands/agents/roster.js";
import { namesHeld } from "../../commands/agents/seats.js";
import { isoTime, reply } from "../../commands/decision.js";
import { agentType, filePath, install, newName, storedName, teamMode } from "../../events/agents/teams.js";
import { memberOf, membersOf, nameKey } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { type ReadableTable, required, rows, under } from "../../projections/table.js";
import { defineOp, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, positiveWhole, timestamp } from "../../runtime/shapes.js";
import { acting, readTeam, teamCallers, teamReaders } from "./callers.js";
import { draftSeat, findSeat } from "./seats.js";
import * as views from "./views.js";

const recentMax = 1000;

/** The latest entries of an index under one agent, newest first. */
function recent<Row>(index: State["agentSpawns"], table: ReadableTable<Row>, key: string, limit: number): Row[] {
  return rows(index, { prefix: under(key), reverse: true, limit }).map((id) => required(table, id));
}

export const rosterOps = {
  "agent/join": defineOp({
    summary: "Bind a name in a team to a seat. Without a live `seat_token` a new seat is issued, and shown once.",
    callers: teamCallers,
    params: z.strictObject({
      team: newName,
      agent: newName,
      type: agentType.default("agent"),
      project: filePath,
      seat_token: z.string().max(256).optional(),
    }),
    result: views.registration.extend({ rebound: z.boolean(), token: z.string().optional() }),
    async run({ seat_token = "", ...join }, context) {
      const { tenant, caller } = context;
      const held = caller.actor.kind === "seat" ? caller.actor.id : await findSeat(tenant, seat_token);
      const fresh = draftSeat(tenant);
      const { member, rebound } = await context.submit(joinTeam({ ...join, held, fresh: fresh.issue }));
      const token = member.seat === fresh.issue.seat ? fresh.token.reveal().toString() : undefined;
      return { ...views.registrationView(tenant.ledger.state, member), rebound, token };
    },
  }),

  "agent/leave": defineOp({
    summary: "End a registration, revoking its control first. An admin names it with `as`. No process is touched.",
    callers: teamCallers,
    params: z.strictObject(acting),
    result: views.registration,
    run: async (params, context) =>
      views.registrationView(context.tenant.ledger.state, await context.submit(leaveTeam(params))),
  }),

  "agent/teams": defineOp({
    summary: "List the teams: all of them, or for a seat its own.",
    callers: teamReaders,
    params: noParams,
    result: listOf(views.team),
    run: (_params, context) =>
      context.submit((state, { actor }) => {
        const visible = rows(state.teams).filter(
          ({ name }) => actor.kind !== "seat" || namesHeld(state, actor.id, name).length > 0,
        );
        return reply(list(visible.map(views.teamView)));
      }),
  }),

  "agent/list": defineOp({
    summary: "Show a team and its registrations. `include_left` adds the names that nobody holds any more.",
    callers: teamReaders,
    params: z.strictObject({ team: storedName, include_left: z.boolean().default(false) }),
    result: listOf(views.registration).extend(views.team.shape),
    run: ({ team: name, include_left }, context) =>
      readTeam(context, name, (state, team) => {
        const members = membersOf(state, name).filter((member) => include_left || member.state !== "left");
        return reply({ ...views.teamView(team), ...list(members.map((row) => views.registrationView(state, row))) });
      }),
  }),

  "agent/status": defineOp({
    summary: "Show one name, with its latest `limit` generations and controls, newest first.",
    callers: teamReaders,
    params: z.strictObject({ team: storedName, agent: storedName, limit: positiveWhole.max(recentMax).default(20) }),
    result: views.registration.extend({
      ...views.team.pick({ mode: true, epoch: true }).shape,
      now: timestamp,
      generations: z.array(views.spawn),
      controls: z.array(views.control),
      senders: z.record(z.string(), z.array(z.string())).describe("The names of each seat that issued one of them"),
      more: z.boolean().describe("Whether `limit` left out earlier generations or controls"),
    }),
    run: ({ team, agent, limit }, context) =>
      readTeam(context, team, (state, { mode, epoch }, now) => {
        const member = memberOf(state, { team, agent });
        if (member === undefined) return noSuchMember(team, agent);
        const spawns = recent(state.agentSpawns, state.spawns, nameKey(team, agent), limit + 1);
        const controls = recent(state.agentControls, state.controls, nameKey(team, agent), limit + 1);
        return reply({
          ...views.registrationView(state, member),
          ...{ mode, epoch, now: isoTime(now) },
          generations: spawns.slice(0, limit).map((spawn) => views.spawnView(state, spawn)),
          controls: controls.slice(0, limit).map(views.controlView),
          senders: views.sendersView(state, controls.slice(0, limit)),
          more: Math.max(spawns.length, controls.length) > limit,
        });
      }),
  }),

  "agent/mode": defineOp({
    summary: "Move a team to its next mode. Leaving `preparing` takes `drained`, the install that was just checked.",
    callers: tenantAdmins,
    params: z.strictObject({ team: storedName, mode: teamMode, drained: install.optional() }),
    result: views.team,
    run: async (params, context) => views.teamView(await context.submit(changeMode(params))),
  }),
};
