import * as z from "zod";
import { event, fingerprint, instant, ordinal, sealedRef, semantics, stackPath } from "./fields.js";
import { mintRequest, sandboxesPerGrantMax } from "./grants/grants.js";
import { httpTarget } from "./grants/requests.js";
import { claimCharsMax, identity } from "./identity/people.js";
import {
  approvalPoliciesMax,
  approvalPolicyName,
  groupName,
  idOf,
  issuerName,
  personHandle,
  resourceKind,
  sandbox,
  sandboxName,
  stackName,
  text,
} from "./names.js";

export const approversMax = 64;
/** Of a held call's input, or a held request's body. Approvers are shown all of it. */
export const shownBytesMax = 64 * 1024;
export const approvalReason = text(2048);
export const approvalState = z.enum(["pending", "approved", "denied", "expired", "cancelled", "used"]);
export const approvalDigest = z.string().length(64, "must be the whole digest, which has 64 characters");

const people = z
  .array(z.strictObject({ person: personHandle.optional(), group: groupName.optional() }))
  .max(approversMax);

/** One entry of `approvals` in `TENANT.yaml`. Its durations are in seconds. */
export const approvalPolicy = z.strictObject({
  name: approvalPolicyName,
  by: people,
  count: ordinal,
  decide_within: ordinal,
  use_within: ordinal,
  renew_for: ordinal.optional(),
  break_glass: people,
  personal_credentials: z.boolean(),
});
export type ApprovalPolicy = z.infer<typeof approvalPolicy>;

/** Who asks: a person, a workload by its claims, or else a credential or a stack's rule. */
export const approvalRequester = z.strictObject({
  ...identity.omit({ idp_groups: true }).shape,
  credential: idOf("tok").optional(),
  stack: stackName.optional(),
  rule: stackPath.optional(),
});
export type ApprovalRequester = z.infer<typeof approvalRequester>;

const work = mintRequest.pick({ stack: true, principal: true, node_class: true }).shape;

/** All that an approval is bound to, besides who asks. */
export const approvalSubject = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("mint"),
    ...work,
    ...mintRequest.pick({ ttl: true, budget: true, workspace: true, isolated: true, parent: true, renews: true }).shape,
    /** Absent if the name was generated. */
    run: mintRequest.shape.run.optional(),
    /** The seconds for which the work may go on, with its renewals and children. Absent if that is `ttl`. */
    renew_for: ordinal.optional(),
    sandboxes: z.array(sandbox).max(sandboxesPerGrantMax),
  }),
  z.strictObject({
    kind: z.enum(["opening", "call", "network"]),
    ...work,
    run: mintRequest.shape.run,
    /** The first of the grant's generations, so that an approval survives a renewal. */
    grant: idOf("rgr"),
    resources: z
      .array(
        z.strictObject({
          kind: resourceKind,
          name: z.string().max(256),
          sandbox: sandboxName.optional(),
          /** For a lease: the SHA-256 of its source's stored file. */
          hash: z.string().length(64).optional(),
        }),
      )
      .max(512),
    http: httpTarget.optional(),
    /** Of a call's input, or of a request's path, query, headers and body. It is keyed, since those can be guessed. */
    input: fingerprint.optional(),
  }),
]);
export type ApprovalSubject = z.infer<typeof approvalSubject>;

const about = {
  approval: idOf("apr"),
  /** The SHA-256 of the canonical JSON of the ledger's id, the policies' names, the requester, the subject and who is barred. */
  digest: approvalDigest,
  policies: z.array(approvalPolicy).max(approvalPoliciesMax),
  principal: mintRequest.shape.principal,
  run: mintRequest.shape.run,
};
const handles = z.array(personHandle).max(1024);
const asked = { ...about, requester: approvalRequester, subject: approvalSubject };

export const approvalEvents = {
  ApprovalRequested: event("A mint or a use of a grant waits for people. Those `barred` had a hand in asking.", {
    ...asked,
    barred: handles,
    input: sealedRef.optional(),
    reason: sealedRef.optional(),
    decide_by: instant,
  }),
  ApprovalVoted: event("A person approved the request that has this digest.", {
    ...about,
    person: personHandle,
    reason: sealedRef.optional(),
    semantics,
  }),
  ApprovalGranted: event("Each policy has its votes. The request succeeds once, if it is made again in time.", {
    ...about,
    approvers: handles,
    use_by: instant,
    semantics,
  }),
  ApprovalDenied: event("A person denied the request, which ends it.", {
    ...about,
    person: personHandle,
    reason: sealedRef.optional(),
    semantics,
  }),
  ApprovalCancelled: event("The requester or an operator withdrew the request.", about),
  ApprovalExpired: event("The request was not decided, or not used, in time, whatever a clock says later.", about),
  ApprovalUsed: event("The decision that follows used the approval up. The votes of `approvers` still counted.", {
    ...about,
    approvers: handles,
    input: fingerprint.optional(),
  }),
  BreakGlassUsed: event("The mint that follows went ahead with no votes, for a person whom each policy lets do so.", {
    ...asked,
    person: personHandle,
    reason: sealedRef,
  }),
  PersonClaimLinked: event("A workload of this issuer whose `person_claim` has this value was started by the person.", {
    person: personHandle,
    issuer: issuerName,
    value: z.string().max(claimCharsMax),
  }),
};
