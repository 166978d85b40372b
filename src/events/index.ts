import * as z from "zod";
import { controlEvents } from "./agents/controls.js";
import { agentEvents } from "./agents/teams.js";
import { approvalEvents } from "./approvals.js";
import { auditEvents } from "./audit.js";
import { feedEvents } from "./feeds.js";
import { type Actor, actor, count, instant } from "./fields.js";
import { grantEvents } from "./grants/grants.js";
import { requestEvents } from "./grants/requests.js";
import { identityEvents } from "./identity/credentials.js";
import { peopleEvents } from "./identity/people.js";
import { issuerEvents } from "./issuer.js";
import { leaseEvents } from "./leases.js";
import { ledgerEvents } from "./ledger.js";
import { idOf } from "./names.js";
import { networkEvents } from "./network.js";
import { notebookEvents } from "./notebooks.js";
import { proofEvents } from "./proof.js";
import { retentionEvents } from "./retention.js";
import { secretEvents } from "./secrets.js";
import { stackEvents } from "./stacks/files.js";
import { runEvents } from "./stacks/runs.js";
import { witnessEvents } from "./witnesses.js";
import { workspaceEvents } from "./workspaces.js";

export const formatVersion = 1;

/** The schema of each event's `data`, by type. */
export const eventSchemas = {
  ...ledgerEvents,
  ...issuerEvents,
  ...identityEvents,
  ...peopleEvents,
  ...secretEvents,
  ...stackEvents,
  ...grantEvents,
  ...requestEvents,
  ...networkEvents,
  ...leaseEvents,
  ...approvalEvents,
  ...agentEvents,
  ...controlEvents,
  ...workspaceEvents,
  ...notebookEvents,
  ...retentionEvents,
  ...feedEvents,
  ...auditEvents,
  ...proofEvents,
  ...witnessEvents,
  ...runEvents,
};

export type EventType = keyof typeof eventSchemas;
export type EventData<Type extends EventType> = z.infer<(typeof eventSchemas)[Type]>;

/** An event as a decider proposes it, before the writer gives it a place. */
export type NewEvent<Types extends EventType = EventType> = {
  [Type in Types]: { readonly type: Type; readonly data: EventData<Type> };
}[Types];

export interface Envelope {
  readonly v: typeof formatVersion;
  readonly id: string;
  readonly tenant: string;
  readonly position: number;
  readonly at: string;
  readonly rid: string;
  readonly actor: Actor;
}

export type LedgerEvent<Types extends EventType = EventType> = Envelope & NewEvent<Types>;

const envelope = {
  v: z.literal(formatVersion),
  id: z.string().length(36),
  tenant: z.string().max(63),
  position: count,
  at: instant,
  rid: idOf("rid"),
  actor,
};

const knownType = z.object({ type: z.enum(Object.keys(eventSchemas) as EventType[]) });
/** Compiling makes the check several times cheaper. It waits for a type's first event, so that start-up stays short. */
const compiled = new Map<unknown, z.ZodType>();

function compileFor(value: unknown): z.ZodType {
  const { type } = knownType.parse(value);
  const schema = z.compile(z.strictObject({ ...envelope, type: z.literal(type), data: eventSchemas[type] }));
  compiled.set(type, schema);
  return schema;
}

/** Throws a ZodError unless `value` is an event of this format, with no field to spare. */
export function assertEvent(value: unknown): asserts value is LedgerEvent {
  const schema = compiled.get((value as { type?: unknown } | null)?.type) ?? compileFor(value);
  if (!z.validate(schema, value)) schema.parse(value);
}

export function parseEvent(line: string): LedgerEvent {
  const value: unknown = JSON.parse(line);
  assertEvent(value);
  return value;
}
