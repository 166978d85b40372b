import { z } from "zod";
import { event, fingerprint, instant, role, sealedRef } from "./fields.js";
import { idOf, nodeClass, principalName, sandboxName, stackName, text } from "./names.js";

export const credentialTerms = z.strictObject({
  role,
  stack: stackName.optional(),
  principal: principalName.optional(),
  allow: z.array(sandboxName).max(64).optional(),
  node_class: nodeClass.optional(),
  label: text(128).optional(),
});
export type CredentialTerms = z.infer<typeof credentialTerms>;

export const passwordScope = z
  .string()
  .max(200)
  .regex(/^[\w.*-]+:[\w.@+/*-]+:[\w.*-]+$/, { error: "must be domain:instance:action, such as mail:inbox:read" });

export const identityEvents = {
  CredentialIssued: event("A credential for the admin API exists. Admin credentials are in `_system`.", {
    credential: idOf("tok"),
    ...credentialTerms.shape,
    expires_at: instant.optional(),
    fingerprint,
  }),
  CredentialRevoked: event("The credential no longer works, and the run grants that it minted have ended.", {
    credential: idOf("tok"),
  }),
  PrincipalCreated: event("A principal exists, and `stack` manages it for good.", {
    principal: principalName,
    stack: stackName,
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
