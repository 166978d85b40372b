import * as z from "zod";
import { approvalRecord } from "../approval-record.js";

const cause = z.object({ position: z.number(), at: z.string(), type: z.string(), by: z.string(), story: z.string() });
export type Cause = z.infer<typeof cause>;

const fix = z.object({ text: z.string(), command: z.string().optional() });
export type Fix = z.infer<typeof fix>;

const check = z.object({
  name: z.string(),
  passed: z.boolean(),
  detail: z.string(),
  causes: z.array(cause).describe("The events that made it pass or fail."),
  fix: fix.optional(),
});
export type Check = z.infer<typeof check>;

const verdict = { verdict: z.enum(["allow", "refuse"]), reason: z.string().optional() };

const rules = z.object({
  version: z.number(),
  detail: z.string(),
  rule: z.string().optional().describe("The file that decided, or that failed."),
  text: z.string().optional().describe("That file as it stood."),
  note: z.string().optional(),
  applied: cause.optional(),
  evidence_erased: z
    .object({ position: z.number(), at: z.string() })
    .optional()
    .describe("The event that had what the rules read erased, past its retention."),
});
export type RulesExplained = z.infer<typeof rules>;

const request = z.object({
  position: z.number(),
  kind: z.string(),
  name: z.string(),
  sandbox: z.string().optional(),
  env: z.string().optional(),
  file: z.string().optional(),
  checks: z.array(check),
  proposal: z.string().optional().describe("`allow`, or the first check that failed."),
  rules: rules.optional(),
  ...verdict,
  charge: z.object({ position: z.number(), spent: z.number(), budget: z.number().optional() }).optional(),
});
export type RequestExplained = z.infer<typeof request>;

const approval = approvalRecord.extend({
  approvers: z.array(z.string()).describe("Those whose votes counted when it ended, or count now."),
  not_counted: z.array(z.object({ person: z.string(), why: z.string() })).describe("Votes that no longer counted."),
});
export type ApprovalExplained = z.infer<typeof approval>;

const decision = z.object({
  kind: z.string().describe("Such as `opening`, `call`, `use` or `mint`."),
  position: z.number().describe("Of the event that holds the outcome, or else of the last event before it."),
  unrecorded: z.literal(true).optional().describe("It has no event, and is told from one node's memory."),
  at: z.string(),
  summary: z.string(),
  ...verdict,
  principal: z.string().optional(),
  run: z.string().optional(),
  grant: z.string().optional(),
  checks: z.array(check),
  requests: z.array(request),
  approvals: z.array(approval).optional().describe("Those that it waited for, rested on or voted on, as they are now."),
  outcome: z.array(z.string()).describe("What was handed over, charged or ended."),
  fixes: z.array(fix).describe("For a refusal, what would let the same request through."),
});
export type Explanation = z.infer<typeof decision>;

export const explained = z.object({
  rid: z.string(),
  count: z.number(),
  items: z.array(decision),
  omitted: z.number().describe("Decisions of this request that are left out. Ask for them by position."),
  events: z.array(cause).describe("For a request or position that holds no decision, what it does hold."),
});
export type Explained = z.infer<typeof explained>;
