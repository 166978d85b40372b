import type { LedgerEvent } from "../../events/index.js";
import { administrationLines } from "./administration.js";
import { agentLines } from "./agents.js";
import { grantLines } from "./grants.js";
import { type StoryLines, who } from "./line.js";
import { maintenanceLines } from "./maintenance.js";
import { opLines } from "./ops.js";
import { proofLines } from "./proof.js";
import { requestLines } from "./requests.js";
import { runLines } from "./runs.js";

const lines: StoryLines = {
  ...administrationLines,
  ...agentLines,
  ...grantLines,
  ...maintenanceLines,
  ...opLines,
  ...requestLines,
  ...runLines,
  ...proofLines,
};

/** For a type with no line of its own: who caused it, and its simple fields. */
function plainly({ type, actor, data }: LedgerEvent): string {
  const fields = Object.entries(data).filter(([, value]) => typeof value !== "object");
  return `${type} by ${who(actor)}${fields.map(([name, value]) => ` ${name}=${JSON.stringify(value)}`).join("")}`;
}

export function storyOf(event: LedgerEvent): string {
  const line = lines[event.type] as ((data: unknown, event: LedgerEvent) => string) | undefined;
  return line?.(event.data, event) ?? plainly(event);
}
