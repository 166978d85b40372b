import { requesterInWords } from "../../commands/approvals/requesters.js";
import { subjectInWords } from "../../commands/approvals/subjects.js";
import type { EventData } from "../../events/index.js";
import { counted } from "../../wording/counts.js";
import { type StoryLines, who } from "./line.js";

type About = EventData<"ApprovalExpired">;

function named({ approval, principal, run }: About): string {
  return `${approval} for ${principal} (run ${run})`;
}

function policiesIn({ policies }: About): string {
  return policies.map(({ name, count }) => `${name} (${counted(count, "vote")})`).join(" and ");
}

/** Reasons and inputs are sealed, so no line has them. */
export const approvalLines = {
  ApprovalRequested: (data) =>
    `${requesterInWords(data.requester)} asked for the approval ${named(data)} to ${subjectInWords(data.subject)}, under ${policiesIn(data)}, to be decided by ${data.decide_by}`,
  ApprovalVoted: (data, { actor }) => `${who(actor)} approved ${named(data)}`,
  ApprovalGranted: (data) =>
    `${named(data)} had the votes of ${data.approvers.join(", ")}, and could be used once until ${data.use_by}`,
  ApprovalDenied: (data, { actor }) => `${who(actor)} denied ${named(data)}`,
  ApprovalCancelled: (data, { actor }) => `${who(actor)} cancelled ${named(data)}`,
  ApprovalExpired: (data) => `${named(data)} expired unused`,
  ApprovalUsed: (data) => `${named(data)} was used, as approved by ${data.approvers.join(", ")}`,
  BreakGlassUsed: (data, { actor }) =>
    `${who(actor)} broke glass: ${named(data)} could ${subjectInWords(data.subject)} without ${policiesIn(data)}`,
  PersonClaimLinked: ({ person, issuer, value }, { actor }) =>
    `${who(actor)} said that ${JSON.stringify(value)} at ${issuer} is ${person}`,
} satisfies Partial<StoryLines>;
