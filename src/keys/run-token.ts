import { createPublicKey, type KeyObject, subtle, type webcrypto } from "node:crypto";
import { InspectFooter, PublicProtocol } from "paseto";
import { PublicKeyFromCryptoKey, SecretKeyFromCryptoKey, SignFactory, VerifyFactory } from "paseto/v4/public";
import * as z from "zod";
import { keySetId } from "../events/fields.js";
import { tokenPurpose } from "../events/grants/grants.js";
import { idOf, tenantName } from "../events/names.js";
import type { KeySet } from "./key-set.js";
import { SecretBytes } from "./secret-bytes.js";

const tokenCharsMax = 1024;
const paseto = new PublicProtocol(SignFactory, VerifyFactory);

const runTokenClaims = z.strictObject({
  purpose: tokenPurpose,
  ledger: idOf("ldg"),
  tenant: tenantName,
  grant: idOf("rgr"),
  jti: idOf("rtk"),
});
export type RunTokenClaims = z.infer<typeof runTokenClaims>;

const footer = z.strictObject({ tenant: tenantName, kid: keySetId });

function cryptoKey(key: KeyObject, usage: "sign" | "verify"): Promise<webcrypto.CryptoKey> {
  return subtle.importKey("jwk", key.export({ format: "jwk" }), "Ed25519", true, [usage]);
}

/** Importing a key costs more than using it. */
function oncePerKeySet<Key>(importKey: (keys: KeySet) => Promise<Key>): (keys: KeySet) => Promise<Key> {
  const imported = new WeakMap<KeySet, Promise<Key>>();
  return (keys) => {
    const key = imported.get(keys) ?? importKey(keys);
    imported.set(keys, key);
    return key;
  };
}

const signingKey = oncePerKeySet(async ({ token }) => SecretKeyFromCryptoKey(await cryptoKey(token, "sign")));
const verifyingKey = oncePerKeySet(async ({ token }) =>
  PublicKeyFromCryptoKey(await cryptoKey(createPublicKey(token), "verify")),
);

/** The token has no expiry of its own: its grant decides, so that a late token is recorded and not taken for forged. */
export async function signRunToken(keys: KeySet, claims: RunTokenClaims): Promise<SecretBytes> {
  const key = await signingKey(keys);
  const route: z.infer<typeof footer> = { tenant: claims.tenant, kid: keys.id };
  const options = { nonExpiring: true, addIssuedAt: false, footer: Buffer.from(JSON.stringify(route)) };
  return new SecretBytes(Buffer.from(await paseto.Sign(key, claims, options)));
}

/** Which key a token says that it was signed with. This is not yet proof of anything. */
export function claimedSigner(token: string): z.infer<typeof footer> | undefined {
  if (token.length > tokenCharsMax) return undefined;
  try {
    return footer.parse(JSON.parse(Buffer.from(InspectFooter(token)).toString()));
  } catch {
    return undefined;
  }
}

export async function verifyRunToken(keys: KeySet, token: string): Promise<RunTokenClaims | undefined> {
  const key = await verifyingKey(keys);
  try {
    const claims = runTokenClaims.parse((await paseto.Verify(key, token, { allowNonExpiring: true })).claims);
    return claims.ledger === keys.ledger ? claims : undefined;
  } catch {
    return undefined;
  }
}
