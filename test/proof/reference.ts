import { createHash, createPublicKey, verify } from "node:crypto";

// RFC 6962 section 2.1 and the signed-note format, written the slow way and sharing no code with src.

const sha256 = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();
const split = (count) => 2 ** Math.floor(Math.log2(count - 1));

function treeHash(entries) {
  if (entries.length === 1) return sha256(Buffer.of(0), Buffer.from(entries[0]));
  const k = split(entries.length);
  return sha256(Buffer.of(1), treeHash(entries.slice(0, k)), treeHash(entries.slice(k)));
}

export const rootOf = (entries) => treeHash(entries).toString("hex");

export function auditPath(m, entries) {
  if (entries.length === 1) return [];
  const k = split(entries.length);
  const [left, right] = [entries.slice(0, k), entries.slice(k)];
  return m < k ? [...auditPath(m, left), rootOf(right)] : [...auditPath(m - k, right), rootOf(left)];
}

export function consistencyProof(m, entries, whole = true) {
  if (m === entries.length) return whole ? [] : [rootOf(entries)];
  const k = split(entries.length);
  const [left, right] = [entries.slice(0, k), entries.slice(k)];
  if (m <= k) return [...consistencyProof(m, left, whole), rootOf(right)];
  return [...consistencyProof(m - k, right, false), rootOf(left)];
}

/** Every fact that the format promises of a checkpoint and its key. */
export function readCheckpoint(note, verifierKey) {
  const [, name, id, encoded] = /^([^+]+)\+([^+]+)\+(.+)\n$/.exec(verifierKey);
  const typedKey = Buffer.from(encoded, "base64");
  const [origin, size, root, blank, signatureLine, end] = note.split("\n");
  const [dash, signer, signature] = signatureLine.split(" ");
  const bytes = Buffer.from(signature, "base64");
  const jwk = { kty: "OKP", crv: "Ed25519", x: typedKey.subarray(1).toString("base64url") };
  const text = Buffer.from(`${origin}\n${size}\n${root}\n`);
  const keyId = sha256(Buffer.from(`${origin}\n`), typedKey).toString("hex", 0, 4);
  return {
    size: Number(size),
    root: Buffer.from(root, "base64").toString("hex"),
    wellFormed: blank === "" && end === "" && dash === "—" && signer === origin && name === origin && typedKey[0] === 1,
    keyIdHolds: id === keyId && bytes.toString("hex", 0, 4) === keyId,
    signed: verify(null, text, createPublicKey({ key: jwk, format: "jwk" }), bytes.subarray(4)),
  };
}
