import { createPrivateKey, createSecretKey, generateKeyPairSync, type KeyObject, randomBytes } from "node:crypto";
import * as z from "zod";
import { keySetId } from "../events/fields.js";
import { decrypt, encrypt } from "./cipher.js";
import type { MasterKey } from "./master-key.js";

/** One generation of a ledger's keys, each for one purpose. */
export interface KeySet {
  readonly id: string;
  readonly ledger: string;
  readonly sealing: KeyObject;
  readonly fingerprint: KeyObject;
  readonly tag: KeyObject;
  readonly token: KeyObject;
  readonly checkpoint: KeyObject;
}

const secretKey = z.base64().transform((text) => createSecretKey(text, "base64"));
const signingKey = z.string().transform((pem) => createPrivateKey(pem));

const storedKeySet = z.strictObject({
  id: keySetId,
  ledger: z.string(),
  sealing: secretKey,
  fingerprint: secretKey,
  tag: secretKey,
  token: signingKey,
  checkpoint: signingKey,
});

/** Later sets have higher numbers. */
export function keySetNumber(id: string): number {
  return Number(id.slice(1));
}

export function generateKeySet(ledger: string, id: string): KeySet {
  const secret = (): KeyObject => createSecretKey(randomBytes(32));
  // Node 20 can deadlock when it exports a key that is straight from `generateKeyPairSync` as a JWK, so each is read back.
  const signing = (): KeyObject =>
    createPrivateKey(generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
  return {
    id,
    ledger,
    sealing: secret(),
    fingerprint: secret(),
    tag: secret(),
    token: signing(),
    checkpoint: signing(),
  };
}

export function wrapKeySet(master: MasterKey, tenant: string, keys: KeySet): Buffer {
  const secret = (key: KeyObject): string => key.export().toString("base64");
  const signing = (key: KeyObject): string => key.export({ type: "pkcs8", format: "pem" }).toString();
  const stored: z.input<typeof storedKeySet> = {
    id: keys.id,
    ledger: keys.ledger,
    sealing: secret(keys.sealing),
    fingerprint: secret(keys.fingerprint),
    tag: secret(keys.tag),
    token: signing(keys.token),
    checkpoint: signing(keys.checkpoint),
  };
  return encrypt(master.key, `keyring ${tenant}`, Buffer.from(JSON.stringify(stored)));
}

/** Undefined unless `master` wrapped these bytes for this tenant. */
export function unwrapKeySet(master: MasterKey, tenant: string, wrapped: Buffer): KeySet | undefined {
  const plain = decrypt(master.key, `keyring ${tenant}`, wrapped);
  return plain && storedKeySet.parse(JSON.parse(plain.toString()));
}
