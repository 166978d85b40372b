import * as z from "zod";
import type { NewVersion, SecretName } from "../../commands/secrets.js";
import { secretBytesMax } from "../../events/secrets.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import type { Tenant } from "../../runtime/tenant.js";

export const quietlyMaskedBytesMin = 8;

export const secretValue = z
  .base64({ error: "must be the value's bytes in base64" })
  .transform((encoded) => new SecretBytes(Buffer.from(encoded, "base64")))
  .refine((bytes) => bytes.reveal().length >= 1 && bytes.reveal().length <= secretBytesMax, {
    error: `must be 1 to ${secretBytesMax} bytes`,
  });

/** A value on its way into the ledger. */
export interface SealedVersion {
  readonly version: NewVersion;
  readonly sealed: Sealed;
  readonly bytes: SecretBytes;
}

export function sealVersion({ values }: Tenant, which: SecretName, bytes: SecretBytes): SealedVersion {
  const sealed = values.seal(bytes);
  const otherFingerprints = values.fingerprints(bytes).filter(({ keys }) => keys !== sealed.ref.keys);
  return { version: { ...which, value: sealed.ref, otherFingerprints }, sealed, bytes };
}
