import * as z from "zod";
import { event, fingerprint, instant, ordinal, role, sealedRef, staged } from "../fields.js";
import { idOf, nodeClass, personHandle, principalName, sandboxName, stackName, text } from "../names.js";

export const credentialTerms = z.strictObject({
  role,
  stack: stackName.optional(),
  principal: principalName.optional(),
  allow: z.array(sandboxName).max(64).optional(),
  node_class: nodeClass.optional(),
  person: personHandle.optional(),
  label: text(128).optional(),
});
export type CredentialTerms = z.infer<typeof credentialTerms>;

export const passwordScope = z
  .string()
  .max(200)
  .regex(/^[\w.*-]+:[\w.@+/*-]+:[\w.*-]+$/, { error: "must be domain:instance:action, such as mail:inbox:read" });

/** An op's `family/verb`. */
const opName = z.string().max(64);

/** Why a genuine credential was turned away. */
export const denialCause = z.enum([
  "revoked",
  "expired",
  "other_tenant",
  "issuer_removed",
  "role",
  "other_stack",
  "not_its_own",
  "tenant_suspended",
]);
export type DenialCause = z.infer<typeof denialCause>;

export const identityEvents = {
  CredentialIssued: event("A credential for the admin API exists. Admin credentials are in `_system`.", {
    credential: idOf("tok"),
    ...credentialTerms.shape,
    expires_at: instant.optional(),
    fingerprint,
  }),
  CredentialRevoked: event(
    "The credential no longer works. The run grants that it minted have ended, and so have the tokens that it fetched.",
    { credential: idOf("tok") },
  ),
  CredentialRefused: event("A genuine credential had ended, or asked for something outside its authority.", {
    credential: idOf("tok"),
    op: opName.optional(),
    cause: denialCause,
    /** What it tried to vote on. */
    approval: idOf("apr").optional(),
  }),
  OpRefusalsRepeated: event(
    "The refused mint, sign-in or credential in the request `first_rid` was refused `count` more times inside its window.",
    {
      op: opName.optional(),
      principal: principalName.optional(),
      /** The mint's error code, the sign-in's `reason`, or the credential's `cause`. */
      reason: z.string().max(32),
      first_rid: idOf("rid"),
      count: ordinal,
    },
  ),
  PrincipalCreated: event("A principal exists, and `stack` manages it for good.", {
    principal: principalName,
    stack: stackName,
    staged,
  }),
  UserCreated: event("A user exists as a principal that `stack` manages. The email and name are sealed.", {
    principal: principalName,
    stack: stackName,
    profile: sealedRef,
    email: fingerprint,
    verified: z.boolean(),
  }),
  PrincipalDisabled: event("The principal holds nothing until it is enabled. No grant is revoked.", {
    principal: principalName,
  }),
  PrincipalEnabled: event("The principal's standing grants hold again.", { principal: principalName }),
  PasswordCreated: event("A principal has an app password, which a stack can verify.", {
    password_id: idOf("crd"),
    principal: principalName,
    scopes: z.array(passwordScope).max(32),
    label: text(128).optional(),
    fingerprint,
  }),
  PasswordRevoked: event("The app password no longer verifies.", {
    password_id: idOf("crd"),
    principal: principalName,
  }),
};
