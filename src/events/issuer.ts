import * as z from "zod";
import { event, sealedRef } from "./fields.js";

export const issuerEvents = {
  IssuerKeyCreated: event(
    "The tenant's issuer published an RSA key. It signs identity tokens at once if no other key does, and otherwise " +
      "from the next `KeysRotated`.",
    {
      /** The key's RFC 7638 thumbprint. */
      kid: z.string().length(43),
      /** The modulus and the exponent, as a JWK has them. */
      n: z.string().max(1024),
      e: z.string().max(16),
      private_key: sealedRef,
    },
  ),
  IssuerKeysWithdrawn: event("The tenant's issuer no longer publishes or signs with any key that it had.", {}),
};
