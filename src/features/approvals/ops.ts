import * as z from "zod";
import { linkPersonClaim } from "../../commands/approvals/person-claims.js";
import { type ApprovalStatus, getApproval, listApprovals } from "../../commands/approvals/reading.js";
import { approve, type Ballot, cancelApproval, denyApproval, whyNoVote } from "../../commands/approvals/votes.js";
import type { CallerKind } from "../../commands/authority.js";
import { accept, type Decider } from "../../commands/decision.js";
import { approvalDigest, approvalReason, approvalState } from "../../events/approvals.js";
import { claimCharsMax } from "../../events/identity/people.js";
import { holdsEmail, idOf, issuerName } from "../../events/names.js";
import { defineOp, type OpContext, reviewers, signedIn, tenantAdmins } from "../../runtime/op.js";
import { list, listOf } from "../../runtime/shapes.js";
import { handleOrEmail, personRef } from "../identity/people.js";
import { sealReason } from "./shown.js";
import { approvalDetail, approvalSummary, detailOf, summaryOf } from "./views.js";
import { type ApprovalWaiters, waitParams } from "./waiters.js";

/** Any credential may be a requester, and the deciders say which approvals are its business. */
const anyone: readonly CallerKind[] = [...reviewers, "stack", "runner", ...signedIn];
const byId = z.strictObject({ id: idOf("apr") });

const ballot = byId.extend({
  digest: approvalDigest.optional().describe("The digest that you were shown. The vote is refused if it is another's"),
  reason: approvalReason.optional().describe("It is sealed"),
});

async function vote(
  decider: (ballot: Ballot) => Decider<ApprovalStatus>,
  { id, digest, reason }: z.infer<typeof ballot>,
  context: OpContext,
): Promise<z.infer<typeof approvalSummary>> {
  const sealed = sealReason(context.tenant, reason);
  return summaryOf(await context.submit(decider({ id, digest, reason: sealed?.ref }), sealed && [sealed]));
}

export const approvalOps = {
  "approval/list": defineOp({
    summary:
      "List the approvals that the caller asked for, may vote on or may review, newest first. Pass `next` as `after` until there is none.",
    callers: anyone,
    params: z.strictObject({ state: approvalState.optional(), after: idOf("apr").optional() }),
    result: listOf(approvalSummary).extend({ next: z.string().optional() }),
    async run({ state, after }, context) {
      const { items, next } = await context.submit(listApprovals(state, after));
      return { ...list(items.map(summaryOf)), next };
    },
  }),

  "approval/show": defineOp({
    summary: "Show all that an approval is bound to, and its votes.",
    callers: anyone,
    params: byId,
    result: approvalDetail.extend({ cannot_vote: z.string().optional().describe("Why the caller cannot approve it") }),
    async run({ id }, context) {
      const { status, cannot_vote } = await context.submit((state, deciding) => {
        const found = getApproval(id)(state, deciding);
        if (found.refusal !== undefined) return found;
        const why = whyNoVote(state, deciding, id);
        return accept(found.events, (after) => ({ status: found.answer(after), cannot_vote: why }));
      });
      return { ...(await detailOf(context.tenant, status)), cannot_vote };
    },
  }),

  "approval/approve": defineOp({
    summary: "Vote for a request. Only people vote, each once.",
    callers: anyone,
    params: ballot,
    result: approvalSummary,
    run: (params, context) => vote(approve, params, context),
  }),

  "approval/deny": defineOp({
    summary: "Vote against a request, which ends it.",
    callers: anyone,
    params: ballot,
    result: approvalSummary,
    run: (params, context) => vote(denyApproval, params, context),
  }),

  "approval/cancel": defineOp({
    summary: "Withdraw a request, as its requester or an operator.",
    callers: anyone,
    params: byId,
    result: approvalSummary,
    run: async ({ id }, context) => summaryOf(await context.submit(cancelApproval(id))),
  }),

  "approval/wait": defineOp({
    summary: "Answer as soon as an approval is no longer pending, or when the timeout has passed.",
    callers: anyone,
    params: waitParams,
    result: approvalSummary,
    async run(params, context, waiters: ApprovalWaiters) {
      const read = (): Promise<ApprovalStatus> => context.submit(getApproval(params.id));
      return summaryOf(await waiters.wait(context.tenant, context.caller.actor.id ?? "", params, read));
    },
  }),

  "person/link": defineOp({
    summary: "Say which person a value of an issuer's `person_claim` stands for, so that they are barred from voting.",
    callers: tenantAdmins,
    params: z.strictObject({
      person: handleOrEmail,
      issuer: issuerName,
      value: z
        .string()
        .trim()
        .min(1)
        .max(claimCharsMax)
        .refine((value) => !holdsEmail(value), "holds an email, which no event may; choose a claim that is an id"),
    }),
    result: z.object({
      handle: z.string(),
      issuer: z.string(),
      value: z.string(),
      changed: z.boolean(),
      was: z.string().optional().describe("Whose the value was until now"),
    }),
    async run({ person, issuer, value }, context) {
      const { handle, ...linked } = await context.submit(
        linkPersonClaim(personRef(context.tenant, person), issuer, value),
      );
      return { handle, issuer, value, ...linked };
    },
  }),
};
