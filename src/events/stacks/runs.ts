import * as z from "zod";
import { count, event, ordinal, stackPath } from "../fields.js";
import { stackName, text } from "../names.js";

/** Of one run, over all its events. */
export const recordedRulesMax = 200;
export const runTextBytesMax = 256;

export const runSource = z.enum(["dispatch", "http", "cap"]);
export type RunSource = z.infer<typeof runSource>;

export const runOutcome = z.enum(["done", "error", "loop", "too_costly", "timeout", "stopped"]);
export type RunOutcome = z.infer<typeof runOutcome>;

/** `op` is the rule's `EXEC`, with no query or credentials. `error` is the chassis's wording, and quotes no data. */
const firedRule = z.strictObject({
  stack: stackName,
  file: stackPath,
  op: text(runTextBytesMax).optional(),
  error: text(runTextBytesMax).optional(),
});
export type FiredRule = z.infer<typeof firedRule>;

export const runEvents = {
  StackRunStarted: event(
    "A run began, on the stacks in effect since position `deployment`. `unrecorded` counts web runs left out before it.",
    { stack: stackName, src: runSource, deployment: count, unrecorded: ordinal.optional() },
  ),
  RulesFired: event(
    "These rules fired, in order, and their ops start next. An op that fails is listed a second time.",
    {
      rules: z.array(firedRule).min(1).max(recordedRulesMax),
    },
  ),
  StackRunEnded: event("A run ended. `fired` counts all its rules, even those past the limit that are not listed.", {
    stack: stackName,
    outcome: runOutcome,
    message: text(runTextBytesMax).optional(),
    fired: count,
    ms: count,
  }),
};
