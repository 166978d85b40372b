import { createPrivateKey, createPublicKey, generateKeyPairSync } from "node:crypto";

/**
 * A new key pair, read back from its encoding. A key straight from `generateKeyPairSync` shares a lock with the job that
 * made it, and Node deadlocks if that job is collected while the key is being exported as a JWK.
 */
export function newKeyPair(type, options = {}) {
  const { publicKey, privateKey } = generateKeyPairSync(type, {
    ...options,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { publicKey: createPublicKey(publicKey), privateKey: createPrivateKey(privateKey) };
}
