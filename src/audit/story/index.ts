import type { EventType, LedgerEvent } from "../../events/index.js";
import type { Origin } from "../answers.js";
import { administrationLines } from "./administration.js";
import { agentLines } from "./agents.js";
import { approvalLines } from "./approvals.js";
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
export function tracedStory(
  event: LedgerEvent,
  { person, issuer }: Origin,
  staged?: number | "waiting" | "abandoned",
): string {
  const story = storyOf(event);
  if (typeof staged === "number") return `staged, and in effect from @${staged}: ${story}`;
  if (staged !== undefined) return `staged, and ${staged === "waiting" ? "not" : "never"} in effect: ${story}`;
  if (!handingOver.includes(event.type) || (person ?? issuer) === undefined) return story;
  return `${story}, for ${person ?? `a ${issuer} workload`}`;
}
