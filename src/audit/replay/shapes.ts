import * as z from "zod";
import { stackPath } from "../../events/fields.js";
import { idOf, stackName } from "../../events/names.js";
import { approvalRecord } from "../approval-record.js";

export const findingsListedMax = 1000;
export const flipsListedMax = 50_000;
const withdrawnGrantsMax = 32;

const place = { position: z.number(), at: z.string(), rid: z.string() };

const finding = z.object({ ...place, type: z.string(), problem: z.string() });
export type Finding = z.infer<typeof finding>;

const usedApproval = approvalRecord.extend({
  position: z.number(),
  at: z.string(),
  result: z
    .enum(["matched", "mismatched", "unverifiable"])
    .describe("The worst of its request, its votes and its use."),
});
export type UsedApproval = z.infer<typeof usedApproval>;

export const replayReport = z.object({
  decisions: z.number().describe("Mints, requests, and openings or calls that made no request."),
  matched: z.number(),
  mismatched: z.number(),
  unverifiable: z.number(),
  events: z.number(),
  mismatches: z.array(finding).describe(`The first ${findingsListedMax}.`),
  unverified: z.array(finding).describe(`The first ${findingsListedMax}.`),
  approvals_used: z.number().optional().describe("With each break glass. Absent if there was none."),
  approvals: z.array(usedApproval).optional().describe(`The last ${findingsListedMax} of those.`),
});
export type ReplayReport = z.infer<typeof replayReport>;

export const backtestChange = z.strictObject({
  stacks: z.record(stackName, z.record(stackPath, z.string())).default({}).describe("As `stack/apply` takes them."),
  prune: z.boolean().default(false).describe("Take away the stacks that are not named, `_grant` included."),
  without: z.array(idOf("grt")).max(withdrawnGrantsMax).default([]).describe("Standing grants to take away."),
});
export type BacktestChange = z.infer<typeof backtestChange>;

const verdict = z.enum(["allow", "refuse"]);
const pastDecision = z.object({
  ...place,
  kind: z.enum(["secret", "capability", "lease", "mint"]),
  name: z.string().describe("The secret or capability; for a mint, its sandboxes."),
  verb: z.literal("use").optional().describe("The request went through the network."),
  principal: z.string(),
  run: z.string(),
  was: verdict,
  was_reason: z.string().optional(),
});
export type PastDecision = z.infer<typeof pastDecision>;

export const backtestReport = z.object({
  count: z.number(),
  items: z.array(
    pastDecision.extend({ would: verdict, would_reason: z.string().optional(), rule: z.string().optional() }),
  ),
  decisions: z.number().describe("How many were tried."),
  flipped: z.number().describe(`More than \`count\` if the list was cut at ${flipsListedMax}.`),
  unknown: z.number().describe("How many cannot be told, because the rules need something that was not recorded."),
  unverifiable: z.number().describe("Of those, how many had evidence that is erased or out of reach."),
  unknowns: z
    .array(
      pastDecision.extend({
        needs: z.string(),
        unverifiable: z.string().optional().describe("Why its evidence could not be read."),
      }),
    )
    .describe(`The first ${findingsListedMax}.`),
});
export type BacktestReport = z.infer<typeof backtestReport>;
