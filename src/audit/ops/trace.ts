import { once } from "node:events";
import * as z from "zod";
import { reply } from "../../commands/decision.js";
import { eventSchemas } from "../../events/index.js";
import { idOf } from "../../events/names.js";
import { defineOp, type OpContext, reviewers } from "../../runtime/op.js";
import { withinTime } from "../../runtime/time-limit.js";
import { traceAnswer } from "../answers.js";
import { selections } from "../questions/selections.js";
import { tracePageEventsMax } from "../questions/trace.js";
import { tracedEvent } from "../story/index.js";
import { byHandle } from "./answer.js";
import type { AuditNeeds } from "./needs.js";
import {
  capability,
  credential,
  cursor,
  from,
  lease,
  limit,
  person,
  principal,
  rule,
  run,
  secret,
  stack,
  to,
} from "./params.js";

const waitSecondsMax = 25;
const lastEventsMax = 100_000;

const params = z.strictObject({
  rid: idOf("rid").optional().describe("One request or run, with what was done with the tokens that it issued"),
  approval: idOf("apr").optional().describe("One approval, with what the work that it let through did"),
  principal,
  secret,
  capability,
  lease,
  run,
  grant: z
    .string()
    .regex(/^(rgr|grt)_[A-Za-z0-9]{1,60}$/, { error: "must be an id that starts with rgr_ or grt_" })
    .optional(),
  credential,
  person,
  stack,
  rule,
  verdict: z.enum(["allow", "refuse", "hold"]).optional(),
  type: z
    .string()
    .refine((type) => Object.hasOwn(eventSchemas, type), { error: "must be an event type, such as SandboxOpened" })
    .optional(),
  only: z
    .enum(selections)
    .optional()
    .describe(
      "The refusals that `audit/activity` counts, or the hand-overs that `audit/exposure` counts for the subject",
    ),
  from,
  to,
  last: z.int().min(1).max(lastEventsMax).optional().describe("Only this many of the newest matches"),
  limit: limit(tracePageEventsMax),
  cursor,
  wait: z
    .number()
    .min(0)
    .max(waitSecondsMax)
    .optional()
    .describe("To follow: the seconds to wait for an event, when `from` is the position after the last"),
});

async function nextCommit({ tenant }: OpContext, stopping: AbortSignal, seconds: number): Promise<void> {
  // An abort only means that nothing came.
  await withinTime(stopping, seconds * 1000, (signal) => once(tenant.ledger, "commit", { signal })).catch(
    () => undefined,
  );
}

export const traceOps = {
  "audit/trace": defineOp({
    summary: "Read the events that fit every filter, oldest first, each with its line of the story.",
    callers: reviewers,
    ledger: "any",
    params,
    result: traceAnswer,
    async run({ wait, ...given }, context, needs: AuditNeeds) {
      const { tenant } = context;
      const filters = await byHandle(needs, context, given);
      if (wait && filters.from === `@${tenant.ledger.size}`) await nextCommit(context, needs.stopping, wait);
      // Checks the credential again after the wait, and confirms the head. It appends nothing.
      await context.submit(() => reply(undefined));
      const asked = { ...filters, follow: wait !== undefined };
      const { entries, ...page } = await needs.audit.ask(tenant.ledger, "trace", asked, tenant.clock());
      const items = entries.map(({ body, ...context }) => ({ ...tracedEvent(JSON.parse(body), context) }));
      return { ...page, count: items.length, items };
    },
  }),
};
