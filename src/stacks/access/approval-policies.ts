import * as z from "zod";
import { type ApprovalPolicy, approversMax } from "../../events/approvals.js";
import { approvalPoliciesMax, approvalPolicyName, groupName, personHandle } from "../../events/names.js";
import { onlyKeys } from "../yaml-shapes.js";
import { listOf, mapOf, optional, seconds, wholeNumber } from "./shapes.js";

const duration = optional(seconds(30 * 86_400));

const people = listOf(
  z
    .strictObject({ person: personHandle.optional(), group: groupName.optional() }, onlyKeys("person and group"))
    .refine(({ person, group }) => (person === undefined) !== (group === undefined), {
      error: "must have exactly one of person and group",
    }),
  approversMax,
);

const policy = z
  .strictObject(
    {
      by: people.refine((all) => all.length > 0, "must name who approves, such as [{ group: security }]"),
      count: optional(wholeNumber(approversMax)),
      decide_within: duration,
      use_within: duration,
      renew_for: duration,
      break_glass: people,
      personal_credentials: optional(z.stringbool("must be true or false")),
    },
    onlyKeys("by, count, decide_within, use_within, renew_for, break_glass and personal_credentials"),
  )
  .transform(({ count = 1, decide_within = 3600, use_within = 900, personal_credentials = false, ...given }) => ({
    ...given,
    count,
    decide_within,
    use_within,
    personal_credentials,
  }));

/** `approvals` in `TENANT.yaml`. */
export const approvalPolicies: z.ZodType<ApprovalPolicy[]> = mapOf(
  approvalPolicyName,
  policy,
  approvalPoliciesMax,
  "production: { by: [{ group: security }] }",
).transform((all) => Object.entries(all).map(([name, each]) => ({ name, ...each })));

/** `approval` in a sandbox's file. With nothing after it, it is a mistake, and not a sandbox that needs none. */
export const namedPolicies: z.ZodType<string[]> = listOf(approvalPolicyName, approvalPoliciesMax)
  .refine((names) => names.length > 0, "must name a policy under approvals in TENANT.yaml, such as production")
  .transform((names) => [...new Set(names)].sort());
