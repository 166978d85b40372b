import * as z from "zod";
import { count, event, ordinal, sealedRef, secretScope, secretVersion, semantics, stackPath } from "../fields.js";
import {
  approvalPoliciesMax,
  approvalPolicyName,
  capabilityName,
  filePath,
  idOf,
  principalName,
  pullPolicy,
  resourceKind,
  runName,
  sandboxName,
  sourceKindName,
  sourceName,
  stackName,
  text,
  variableName,
  workspaceName,
} from "../names.js";
import { resourceName, sandboxesPerGrantMax } from "./grants.js";

export const variablesPerOpeningMax = 128;
export const ruleNoteBytesMax = 256;

/** How a request arrived: from a rule's exec, on the grant socket, or on a TCP listener. */
export const via = z.enum(["exec", "launcher", "http"]);
export type Via = z.infer<typeof via>;

export const proposalReason = z.enum(["allowlist", "standing", "pull", "budget"]);

export const refusalReason = z.enum([
  // Hard checks.
  "unknown_grant",
  "expired",
  "closed",
  "superseded",
  "revoked",
  "credential_ended",
  "not_admitted",
  "clock_skew",
  "tenant_suspended",
  "other_stack",
  "other_workspace",
  "sandbox_not_named",
  "variable_conflict",
  "file_conflict",
  "too_many_variables",
  "origin_not_named",
  "path_not_listed",
  "exists",
  "manager_secret",
  ...proposalReason.options,
  // The _grant stack.
  "rule",
  "held",
  "rule_error",
  "rule_timeout",
  "rule_admission",
  "rule_malformed",
  // Approvals.
  "approval_required",
  "unknown_policy",
  "unlinked_starter",
  "too_many_approvals",
  "too_large_to_show",
  "not_requester",
]);
export type RefusalReason = z.infer<typeof refusalReason>;

const checks = z.strictObject({
  exists: z.boolean(),
  allowlist: z.boolean(),
  standing: z.boolean(),
  pull: z.boolean(),
  budget: z.boolean(),
});
export type Checks = z.infer<typeof checks>;

/** What the `_grant` stack did. `stack` and `file` name the rule that decided, or that failed. */
const ruling = z.strictObject({
  version: ordinal,
  now: count,
  stack: stackName.optional(),
  file: stackPath.optional(),
  note: text(ruleNoteBytesMax).optional(),
  evidence: sealedRef.optional(),
  /** The policies that the rules named, for a request that they would otherwise allow. */
  approval: z.array(approvalPolicyName).max(approvalPoliciesMax).optional(),
});
export type Ruling = z.infer<typeof ruling>;

/** Who presented a run grant, and how. `exec` says where a rule wanted to use it. */
export const presentation = z.strictObject({
  grant: idOf("rgr"),
  via,
  token_id: idOf("rtk").optional(),
  exec: z.strictObject({ stack: stackName, workspace: workspaceName }).optional(),
});
export type Presentation = z.infer<typeof presentation>;

export const allowEntryLengthMax = 512;

/** All that is kept of a request through the network. `entry` is the line of `allow` that matched it. */
export const httpTarget = z.strictObject({
  origin: z.string().max(280),
  method: z.string().max(32),
  entry: z.string().max(allowEntryLengthMax).optional(),
});
export type HttpTarget = z.infer<typeof httpTarget>;

const holder = { principal: principalName, run: runName };
const holderIfKnown = { principal: principalName.optional(), run: runName.optional() };
const sandboxes = z.array(sandboxName).max(sandboxesPerGrantMax);

export const requestEvents = {
  RequestDecided: event("One secret, lease or capability was asked for: the checks, proposal, rules and verdict.", {
    grant: idOf("rgr"),
    ...holder,
    kind: resourceKind,
    name: resourceName,
    sandbox: sandboxName.optional(),
    env: variableName.optional(),
    file: filePath.optional(),
    /** The secret was to be used for this request, and not handed over. */
    http: httpTarget.optional(),
    secret: z.strictObject({ scope: secretScope, version: ordinal, pull: pullPolicy }).optional(),
    source: z.strictObject({ kind: sourceKindName, pull: pullPolicy }).optional(),
    checks,
    proposal: z.enum(["allow", ...proposalReason.options]).optional(),
    rules: ruling.optional(),
    verdict: z.enum(["allow", "refuse"]),
    reason: refusalReason.optional(),
    semantics,
  }),
  BudgetCharged: event("The request before it cost one call. `spent` is the grant's new total.", {
    grant: idOf("rgr"),
    spent: ordinal,
  }),
  SandboxOpened: event("An opening succeeded whole. Each secret version or lease listed was handed over.", {
    ...presentation.shape,
    ...holder,
    sandboxes,
    released: z.array(z.strictObject({ sandbox: sandboxName, ...secretVersion.shape })).max(variablesPerOpeningMax),
    leases: z
      .array(z.strictObject({ sandbox: sandboxName, source: sourceName, lease: idOf("lse") }))
      .max(variablesPerOpeningMax)
      .optional(),
  }),
  SandboxRefused: event("An opening was refused, and nothing was handed over. Its earlier charges stay.", {
    ...presentation.shape,
    ...holderIfKnown,
    sandboxes,
    sandbox: sandboxName.optional(),
    reason: refusalReason,
    semantics,
  }),
  CapabilityCalled: event("A capability call was allowed, and went to the stack that answers it.", {
    ...presentation.shape,
    ...holder,
    name: capabilityName,
  }),
  CapabilityRefused: event("A capability call was refused.", {
    ...presentation.shape,
    ...holderIfKnown,
    name: capabilityName,
    reason: refusalReason,
    semantics,
  }),
  RefusalsRepeated: event("The refusal in the request `first_rid` was repeated `count` times inside its window.", {
    grant: idOf("rgr"),
    ...holderIfKnown,
    kind: resourceKind.optional(),
    name: resourceName.optional(),
    sandbox: sandboxName.optional(),
    origin: httpTarget.shape.origin.optional(),
    reason: refusalReason,
    first_rid: idOf("rid"),
    count: ordinal,
  }),
};
