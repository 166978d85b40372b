import * as z from "zod";
import { controllerHolds } from "../../commands/agents/spawns.js";
import { controlReason, controlState, placement, spawnEndCause } from "../../events/agents/controls.js";
import { controller, install, teamMode, workplace } from "../../events/agents/teams.js";
import type { Control } from "../../projections/agents/controls.js";
import type { Message } from "../../projections/agents/messages.js";
import { sendersOf } from "../../projections/agents/senders.js";
import type { Spawn } from "../../projections/agents/spawns.js";
import { type Member, nameKey, type Team } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { timestamp } from "../../runtime/shapes.js";
import type { Tenant } from "../../runtime/tenant.js";
import { erasureOfMissing } from "../retention/erased.js";

export const team = z.object({
  team: z.string(),
  mode: teamMode,
  epoch: z.number(),
  created_at: timestamp,
  source: install.optional(),
  rivals: z.array(install),
});
export type TeamView = z.infer<typeof team>;

export function teamView({ name, mode, epoch, createdAt, source, rivals }: Team): TeamView {
  return { team: name, mode, epoch, created_at: createdAt, source, rivals: [...rivals] };
}

export const spawn = z.object({
  id: z.string(),
  generation: z.number(),
  state: z.enum(["provisioning", "active", "terminating", "ended"]),
  recovery_required: z.boolean(),
  controller: controller.extend({ revoked: z.boolean() }),
  allow_remote: z.boolean(),
  host: z.string(),
  placement: placement.optional(),
  grant: z.string().optional(),
  started_at: timestamp,
  ready_at: timestamp.optional(),
  ended_at: timestamp.optional(),
  cause: spawnEndCause.optional(),
  exit_code: z.number().optional(),
});
export type SpawnView = z.infer<typeof spawn>;

export function spawnView(state: State, row: Spawn): SpawnView {
  return {
    id: row.id,
    generation: row.generation,
    state: row.state,
    recovery_required: row.recoveryRequired,
    controller: { ...row.controller, revoked: !controllerHolds(state, row) },
    allow_remote: row.allowRemote,
    host: row.host,
    placement: row.placement,
    grant: row.grant,
    started_at: row.startedAt,
    ready_at: row.readyAt,
    ended_at: row.end?.at,
    cause: row.end?.cause,
    exit_code: row.end?.exitCode,
  };
}

export const registration = z.object({
  team: z.string(),
  agent: z.string(),
  state: z.enum(["imported", "provisioning", "active", "terminating", "left"]),
  since: timestamp,
  generation: z.number(),
  fence: z.number(),
  seat: z.string().optional(),
  ...workplace.partial().shape,
  registrations: z.array(workplace).optional().describe("All that an agmsg roster gives for an imported name"),
  unread: z.number(),
  recovery_required: z.boolean(),
  spawn: spawn.optional(),
});
export type RegistrationView = z.infer<typeof registration>;

export function registrationView(tables: State, member: Member): RegistrationView {
  const { team, agent, state, since, generation, fence, seat, workplaces } = member;
  const spawned = tables.spawns.get(member.spawn ?? "");
  return {
    ...{ team, agent, state, since, generation, fence, seat },
    ...workplaces[0],
    registrations: state === "imported" ? [...workplaces] : undefined,
    unread: tables.unreadCounts.get(nameKey(team, agent)) ?? 0,
    recovery_required: spawned?.recoveryRequired ?? false,
    spawn: spawned && spawnView(tables, spawned),
  };
}

/** Bounded: every field is an id, a number, a time, a name or one of a closed set. */
export const control = z.object({
  id: z.string(),
  team: z.string(),
  agent: z.string(),
  generation: z.number(),
  issuer: z.string().describe("The seat that submitted it"),
  state: controlState,
  reason: controlReason.optional(),
  authorization: z.string().optional(),
  expires_at: timestamp,
  rid: z.string(),
  steps: z.array(z.object({ state: controlState, at: timestamp, position: z.number() })),
});
export type ControlView = z.infer<typeof control>;

export function controlView({ id, request, issuer, state, reason, authorization, rid, steps }: Control): ControlView {
  const { team, agent, generation, expires_at } = request;
  return { id, team, agent, generation, issuer, state, reason, authorization, expires_at, rid, steps: [...steps] };
}

export function sendersView(state: State, controls: readonly Control[]): Record<string, string[]> {
  const byIssuer = new Map(controls.map((each) => [each.issuer, each]));
  return Object.fromEntries([...byIssuer].map(([issuer, each]) => [issuer, sendersOf(state, each)]));
}

export const envelope = z.object({
  id: z.number(),
  at: timestamp,
  team: z.string(),
  from: z.string(),
  to: z.string(),
  read: z.boolean(),
  imported: z.boolean().describe("An imported message's sender is a label that nothing proved"),
});

export function envelopeView({ id, at, team, from, to, read, imported }: Message): z.infer<typeof envelope> {
  return { id, at, team, from, to, read, imported };
}

export const message = envelope.extend({
  body: z.string().nullable().describe("Null if it was erased, or the store has lost it"),
  erased_at: z.string().optional().describe("When the body was erased, past its retention"),
});
export type MessageView = z.infer<typeof message>;

export function messageViews(tenant: Tenant, messages: readonly Message[]): Promise<MessageView[]> {
  const opened = async (row: Message): Promise<MessageView> => {
    const body = await tenant.values.find(row.body);
    if (body !== undefined) return { ...envelopeView(row), body: body.reveal().toString() };
    return { ...envelopeView(row), body: null, erased_at: (await erasureOfMissing(tenant, row.body))?.at };
  };
  return Promise.all(messages.map(opened));
}
