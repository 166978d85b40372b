import * as z from "zod";
import { requesterInWords } from "../commands/approvals/requesters.js";
import { subjectInWords } from "../commands/approvals/subjects.js";
import { type ApprovalRequester, type ApprovalSubject, approvalState } from "../events/approvals.js";

/** Who approved what, as every audit answer says it. */
export const approvalRecord = z.object({
  approval: z.string(),
  state: approvalState,
  requester: z.string(),
  request: z.string().describe("What was asked for, in words"),
  principal: z.string(),
  run: z.string(),
  policies: z.array(z.string()),
  approvers: z.array(z.string()).describe("Those whose votes counted when it was used, or else who had voted for it"),
  break_glass: z.string().optional().describe("The person who went ahead with no votes"),
  denied_by: z.string().optional(),
});
export type ApprovalRecord = z.infer<typeof approvalRecord>;

interface Asked {
  readonly requester: ApprovalRequester;
  readonly subject: ApprovalSubject;
  readonly run: string;
  readonly policies: readonly { readonly name: string }[];
}

export function askedInWords({
  requester,
  subject,
  run,
  policies,
}: Asked): Pick<ApprovalRecord, "requester" | "request" | "principal" | "run" | "policies"> {
  const claims = requester.claims?.map(({ name, value }) => `${name} ${JSON.stringify(value)}`).join(", ");
  return {
    requester: `${requesterInWords(requester)}${claims ? ` (${claims})` : ""}`,
    request: subjectInWords(subject),
    principal: subject.principal,
    run,
    policies: policies.map(({ name }) => name),
  };
}

export function approversInWords({
  approvers,
  break_glass,
}: Pick<ApprovalRecord, "approvers" | "break_glass">): string {
  return break_glass === undefined ? approvers.join(", ") : `nobody (${break_glass} broke glass)`;
}

export const approvalNeeded = z.object({
  policies: z.array(z.string()),
  through: z.array(z.string()).describe("The sandboxes that name it and need an approval"),
  not_through: z.array(z.string()).describe("Those that name it and need none"),
});
export type ApprovalNeeded = z.infer<typeof approvalNeeded>;

export function neededInWords({ policies, through, not_through }: ApprovalNeeded): string {
  const wayRound = not_through.length === 0 ? "" : `, but not through ${not_through.join(", ")}`;
  return `needs the approval ${policies.join(", ")} through ${through.join(", ")}${wayRound}`;
}
