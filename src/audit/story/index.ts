import type { LedgerEvent } from "../../events/index.js";
import { administrationLines } from "./administration.js";
import { agentLines } from "./agents.js";
import { grantLines } from "./grants.js";
import type { StoryLines } from "./line.js";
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

export function storyOf(event: LedgerEvent): string {
  const line = lines[event.type] as (data: unknown, event: LedgerEvent) => string;
  return line(event.data, event);
}
