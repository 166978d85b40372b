import * as z from "zod";
import { event, instant, ordinal, semantics, staged } from "../fields.js";
import { entryName, identity } from "../identity/people.js";
import {
  capabilityName,
  idOf,
  nodeClass,
  principalName,
  resourceKind,
  runName,
  sandbox,
  sandboxName,
  secretName,
  stackName,
  text,
  workspaceName,
} from "../names.js";

export const sandboxesPerGrantMax = 16;
export const depthMax = 4;

export const resourceName = z.union([secretName, capabilityName]);
export const standingReason = text(256);
export const closeReason = text(128);
export const idempotencyKey = z
  .string()
  .max(128)
  .regex(/^[!-~]+$/, { error: "must be printable ASCII with no spaces" });

/** A mint's validated parameters, with the node's defaults filled in. */
export const mintRequest = z.strictObject({
  stack: stackName,
  principal: principalName,
  run: runName,
  allow: z.array(sandboxName).max(sandboxesPerGrantMax),
  workspace: workspaceName.optional(),
  node_class: nodeClass,
  /** The launcher says that the work runs isolated. The chassis cannot check that, and decides nothing by it. */
  isolated: z.literal(true).optional(),
  ttl: ordinal,
  budget: ordinal,
  asked_generation: ordinal.optional(),
  parent: idOf("rgr").optional(),
  idempotency_key: idempotencyKey.optional(),
  /** The grant that this one carries on, when it is a renewal. */
  renews: idOf("rgr").optional(),
  /** The caller made the run's name up, so an approval is not bound to it. */
  run_generated: z.literal(true).optional(),
  break_glass: z.literal(true).optional(),
});
export type MintRequest = z.infer<typeof mintRequest>;

const minted = {
  grant: idOf("rgr"),
  ...mintRequest.shape,
  generation: ordinal,
  expires_at: instant,
  sandboxes: z.array(sandbox).max(sandboxesPerGrantMax),
  /** The person or workload that minted it, and the entry of the applied files that let them. */
  identity: identity.optional(),
  entry: entryName.optional(),
  /** The approval that it stands on, and when the approved work must end. */
  approved: z.strictObject({ approval: idOf("apr"), until: instant }).optional(),
  semantics,
};

/** `release` hands a secret to work. `use` has the chassis add it to the work's requests. */
export const secretVerb = z.enum(["release", "use"]);
export type SecretVerb = z.infer<typeof secretVerb>;

const standing = {
  grant: idOf("grt"),
  principal: principalName,
  kind: resourceKind,
  name: resourceName,
  /** Absent for a capability or a lease, and for a secret that may only be released. */
  verbs: z.array(secretVerb).max(2).optional(),
};
const ofRun = { grant: idOf("rgr"), principal: principalName, run: runName };

/** `handover` tokens go to work that the caller starts; `exec` tokens to a command that the chassis starts. */
export const tokenPurpose = z.enum(["handover", "exec"]);
export type TokenPurpose = z.infer<typeof tokenPurpose>;

/** Whose run grants to revoke. It has one of these. */
const suspect = z
  .strictObject({
    principal: principalName,
    secret: secretName,
    /** It minted them, or holds a token for them. */
    credential: idOf("tok"),
    /** It minted them, and is being revoked. */
    minted_by: idOf("tok"),
  })
  .partial();
export type Suspect = z.infer<typeof suspect>;

export const grantEvents = {
  StandingGrantPut: event("The principal may be handed or use this secret, take this lease, or call this capability.", {
    ...standing,
    stack: stackName,
    reason: standingReason.optional(),
    staged,
  }),
  StandingGrantRevoked: event("The standing grant no longer holds.", {
    ...standing,
    reason: standingReason.optional(),
    staged,
  }),
  RunGrantMinted: event("One piece of work may open these sandboxes, which are copied as they stood.", minted),
  RunGrantNarrowed: event("A run grant was minted from a parent, and its whole budget is spent from the parent's.", {
    ...minted,
    parent: idOf("rgr"),
  }),
  MintRefused: event("A mint was refused with this error code, and changed no grant.", {
    ...mintRequest.shape,
    code: z.string().max(32),
    semantics,
  }),
  RunGrantClosed: event("The work ended, or its run was minted again. Live descendants end with it.", {
    ...ofRun,
    reason: closeReason,
  }),
  RunGrantRevoked: event("The run grant was revoked. Live descendants end with it.", {
    ...ofRun,
    /** No entry of the applied files admits the person or workload that minted it any more. */
    cause: z.literal("not_admitted").optional(),
    revocation: idOf("rvk").optional(),
    /** The credential whose revocation takes the grant with it. */
    through: idOf("tok").optional(),
  }),
  BulkRevocationStarted: event(
    "Each live run grant that matches is refused from now on, and gets a `RunGrantRevoked` that names `revocation`.",
    { revocation: idOf("rvk"), ...suspect.shape },
  ),
  BulkRevocationFinished: event("Every run grant that the revocation matched has ended.", { revocation: idOf("rvk") }),
  RunGrantExpired: event("The run grant's time ran out, whatever a clock says later. Live descendants end too.", ofRun),
  TokenIssued: event("A token for the run grant was signed. `token_id` names it and authorizes nothing.", {
    ...ofRun,
    token_id: idOf("rtk"),
    purpose: tokenPurpose,
  }),
};
