import type { EventType, LedgerEvent } from "../../events/index.js";
import type { Origin, TakenAlong } from "../answers.js";
import { administrationLines } from "./administration.js";
import { agentLines } from "./agents.js";
import { approvalLines } from "./approvals.js";
import { feedLines } from "./feeds.js";
import { grantLines } from "./grants.js";
import { leaseLines } from "./leases.js";
import type { StoryLines } from "./line.js";
import { maintenanceLines } from "./maintenance.js";
import { opLines } from "./ops.js";
import { peopleLines } from "./people.js";
import { proofLines } from "./proof.js";
import { requestLines } from "./requests.js";
import { retentionLines } from "./retention.js";
import { runLines } from "./runs.js";

const lines: StoryLines = {
  ...administrationLines,
  ...agentLines,
  ...approvalLines,
  ...feedLines,
  ...grantLines,
  ...leaseLines,
  ...maintenanceLines,
  ...opLines,
  ...peopleLines,
  ...retentionLines,
  ...requestLines,
  ...runLines,
  ...proofLines,
};

export function storyOf(event: LedgerEvent): string {
  const line = lines[event.type] as (data: unknown, event: LedgerEvent) => string;
  return line(event.data, event);
}

const handingOver: readonly EventType[] = [
  "SandboxOpened",
  "SandboxRefused",
  "CapabilityCalled",
  "CapabilityRefused",
  "NetworkCalled",
  "NetworkRefused",
  "SecretEchoed",
];

/** With what other events tell of this one: whose run it was, and where a staged change took effect. */
function tracedStory(event: LedgerEvent, { origin: { person, issuer }, staged }: EventContext): string {
  const story = storyOf(event);
  if (typeof staged === "number") return `staged, and in effect from @${staged}: ${story}`;
  if (staged !== undefined) return `staged, and ${staged === "waiting" ? "not" : "never"} in effect: ${story}`;
  if (!handingOver.includes(event.type) || (person ?? issuer) === undefined) return story;
  return `${story}, for ${person ?? `a ${issuer} workload`}`;
}

/** What other events tell of one. */
export interface EventContext {
  readonly ended: TakenAlong[];
  readonly origin: Origin;
  readonly staged?: number | "waiting" | "abandoned" | undefined;
}

type TracedFields = Omit<Origin, "person"> & { story: string; person: string | undefined; ended?: TakenAlong[] };
export type TracedEvent = LedgerEvent & TracedFields;

function tracedFields(event: LedgerEvent, context: EventContext): TracedFields {
  const { ended, origin } = context;
  const fields = { story: tracedStory(event, context), ...origin, person: origin.person ?? undefined };
  return ended.length === 0 ? fields : Object.assign(fields, { ended });
}

/** An event as the trace and the feeds give it. It adds to `event` itself, since a copy would slow a feed down. */
export function tracedEvent(event: LedgerEvent, context: EventContext): TracedEvent {
  return Object.assign(event, tracedFields(event, context));
}

/** The JSON of `tracedEvent`. It extends the event's `stored` JSON, which spares writing that again. */
export function tracedJson(event: LedgerEvent, context: EventContext, stored: string): string {
  return `${stored.slice(0, stored.lastIndexOf("}"))},${JSON.stringify(tracedFields(event, context)).slice(1)}`;
}
