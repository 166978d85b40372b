import * as z from "zod";
import { event, fingerprint, sealedRef, secretScope, secretVersion, staged } from "./fields.js";
import { pullPolicy, secretName, text } from "./names.js";

export const secretBytesMax = 64 * 1024;
export const importedSecretsMax = 500;
const keySetsPerValueMax = 1024;

export const secretEvents = {
  SecretVersionStored: event(
    "A secret was set or rotated. Its value is sealed. After a key rotation, `same_as` lists the fingerprints that " +
      "earlier events gave this same value under older keys.",
    {
      ...secretVersion.shape,
      value: sealedRef,
      same_as: z.array(fingerprint).max(keySetsPerValueMax).optional(),
      /** The chassis chose the value, so the actor does not know it. */
      generated: z.literal(true).optional(),
    },
  ),
  SecretPolicySet: event("The secret's pull policy changed.", {
    scope: secretScope,
    name: secretName,
    pull: pullPolicy,
    staged,
  }),
  SecretRevoked: event("The secret no longer exists, and the value of every version is to be erased.", {
    scope: secretScope,
    name: secretName,
    /** The stack does not get the tenant's secret of this name instead. */
    blocks_fall_back: z.literal(true).optional(),
  }),
  SecretFallBackAllowed: event("The stack whose own secret was revoked gets the tenant's of that name from now on.", {
    scope: secretScope,
    name: secretName,
  }),
  SecretUsed: event("A rule used a secret for its own call, with no grant. `target` is a workspace or an origin.", {
    ...secretVersion.shape,
    use: z.enum(["env", "header"]),
    target: text(300),
  }),
};
