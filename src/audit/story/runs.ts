import type { FiredRule, RunOutcome } from "../../events/stacks/runs.js";
import { counted } from "../../wording/counts.js";
import { type StoryLines, who } from "./line.js";

const endings: Record<RunOutcome, string> = {
  done: "finished",
  error: "failed",
  loop: "looped",
  too_costly: "did too much work",
  timeout: "timed out",
  stopped: "was stopped",
};

function told({ stack, file, op, error }: FiredRule): string {
  if (error !== undefined) return `${stack}/${file} failed${op === undefined ? "" : ` at ${op}`}: ${error}`;
  return `${stack}/${file} ${op === undefined ? "fired" : `called ${op}`}`;
}

export const runLines = {
  StackRunStarted: ({ stack, src, unrecorded }, { actor }) => {
    const causes = { dispatch: `${who(actor)} dispatched`, http: "a web request started", cap: "the call started" };
    return `${causes[src]} the stack ${stack}${unrecorded ? ` (${unrecorded} earlier web runs were not recorded)` : ""}`;
  },
  RulesFired: ({ rules }) => rules.map(told).join("; "),
  StackRunEnded: ({ stack, outcome, message, fired, ms }) =>
    `the run of ${stack} ${endings[outcome]} after ${counted(fired, "rule")} and ${ms} ms${message ? `: ${message}` : ""}`,
} satisfies Partial<StoryLines>;
