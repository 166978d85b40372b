import { createHmac, timingSafeEqual } from "node:crypto";
import type { Fingerprint, SealedRef } from "../events/fields.js";
import { newId } from "../system/ids.js";
import { decrypt, encrypt } from "./cipher.js";
import type { KeySet } from "./key-set.js";
import { SecretBytes } from "./secret-bytes.js";

/** A value ready for the store, with the reference that goes into its event. */
export interface Sealed {
  readonly ref: SealedRef;
  readonly bytes: Buffer;
}

export function fingerprintOf(keys: KeySet, value: SecretBytes): Fingerprint {
  return { keys: keys.id, mac: createHmac("sha256", keys.fingerprint).update(value.reveal()).digest("base64url") };
}

export function matchesFingerprint(keys: KeySet, value: SecretBytes, { mac }: Fingerprint): boolean {
  return timingSafeEqual(Buffer.from(fingerprintOf(keys, value).mac), Buffer.from(mac));
}

/** The ciphertext is bound to its id and its ledger, so it cannot be passed off as another value. */
export function seal(keys: KeySet, value: SecretBytes): Sealed {
  const id = newId("sld");
  const bytes = encrypt(keys.sealing, `${keys.ledger} ${id}`, value.reveal());
  return { ref: { id, ...fingerprintOf(keys, value) }, bytes };
}

export function unseal(keys: KeySet, id: string, bytes: Buffer): SecretBytes | undefined {
  const plain = decrypt(keys.sealing, `${keys.ledger} ${id}`, bytes);
  return plain && new SecretBytes(plain);
}
