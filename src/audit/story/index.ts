import type { LedgerEvent } from "../../events/index.js";
import { stagingOf } from "../../projections/access.js";
import { administrationLines } from "./administration.js";
import { agentLines } from "./agents.js";
import { grantLines } from "./grants.js";
import type { StoryLines } from "./line.js";
import { maintenanceLines } from "./maintenance.js";
import { opLines } from "./ops.js";
import { peopleLines } from "./people.js";
import { proofLines } from "./proof.js";
import { requestLines } from "./requests.js";
import { runLines } from "./runs.js";

const lines: StoryLines = {
  ...administrationLines,
  ...agentLines,
  ...grantLines,
  ...maintenanceLines,
  ...opLines,
  ...peopleLines,
  ...requestLines,
  ...runLines,
  ...proofLines,
};

export function storyOf(event: LedgerEvent): string {
  const line = lines[event.type] as (data: unknown, event: LedgerEvent) => string;
  const staging = stagingOf(event);
  return `${line(event.data, event)}${staging === undefined ? "" : ` (staged: it takes effect only with the apply of ${staging})`}`;
}
