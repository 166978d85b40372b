import * as z from "zod";
import { event, fingerprint, instant, sealedRef, semantics } from "../fields.js";
import { idOf, issuerName, personHandle } from "../names.js";

export const claimsMax = 64;
export const claimCharsMax = 512;
const claimName = z.string().max(128);
export const issuerUrl = z.string().max(512);

/** Who signed in, as far as the record goes. What they may do is read from the applied files at each decision. */
export const identity = z.strictObject({
  person: personHandle.optional(),
  /** The issuer's name in `TENANT.yaml`, and its address then. A personal credential has neither. */
  issuer: issuerName.optional(),
  issuer_url: issuerUrl.optional(),
  /** A workload's. A claim that is a list is here once for each item. */
  claims: z
    .array(z.strictObject({ name: claimName, value: z.string().max(claimCharsMax) }))
    .max(claimsMax)
    .optional(),
  /** Of the groups that a person's token claimed, those that `TENANT.yaml` names. */
  idp_groups: z.array(z.string().max(claimCharsMax)).max(claimsMax).optional(),
});
export type Identity = z.infer<typeof identity>;
export type Claim = NonNullable<Identity["claims"]>[number];

/** Where a file names someone, such as `api/ACCESS.yaml#service:api/1` for the first actor of that principal. */
export const entryName = z.string().max(400);

export const peopleEvents = {
  PersonAdded: event("A person has this handle for good. The email and name are sealed.", {
    person: personHandle,
    profile: sealedRef.optional(),
    email: fingerprint.optional(),
  }),
  PersonLinked: event("An account at an issuer is this person's. `subject` seals its `iss` and `sub`.", {
    person: personHandle,
    issuer: issuerName,
    subject: sealedRef,
  }),
  PersonDisabled: event("The person cannot sign in. The events just before this one revoke their credentials.", {
    person: personHandle,
  }),
  PersonEnabled: event("The person can sign in again. Their revoked credentials stay revoked.", {
    person: personHandle,
  }),
  SignedIn: event(
    "An OIDC token was exchanged for a credential. `token` is a fingerprint, by which its uses are counted.",
    {
      credential: idOf("tok"),
      ...identity.shape,
      issuer: issuerName,
      issuer_url: issuerUrl,
      expires_at: instant,
      fingerprint,
      token: fingerprint,
      semantics,
    },
  ),
  SignInRefused: event(
    "A valid OIDC token got no credential. `claims` names those on which the nearest `entry` failed.",
    {
      issuer: issuerName,
      reason: z.enum(["no_entry", "unknown_person", "person_disabled"]),
      person: personHandle.optional(),
      entry: entryName.optional(),
      claims: z.array(claimName).max(claimsMax),
    },
  ),
};
