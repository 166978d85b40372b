import { createHash, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import type { KeySet } from "./key-set.js";

/** A tree head, as a C2SP tlog-checkpoint states it. `root` is in hex. */
export interface Checkpoint {
  readonly origin: string;
  readonly size: number;
  readonly root: string;
}

export interface VerifierKey {
  readonly origin: string;
  readonly id: Buffer;
  readonly publicKey: KeyObject;
}

interface Signature {
  readonly name: string;
  /** The key's id, and then the signature itself. */
  readonly bytes: Buffer;
}

const ed25519 = Buffer.of(0x01);
const keyIdBytes = 4;
const signaturesMax = 100;
/** A note is UTF-8, with no ASCII control character but the newline. */
const notInNote = /[^\n -\ud7ff\ue000-\u{10ffff}]/u;

export function originOf(tenant: string, ledger: string): string {
  return `txco-ledger/${tenant}/${ledger}`;
}

function keyId(origin: string, typedKey: Buffer): Buffer {
  return createHash("sha256").update(`${origin}\n`).update(typedKey).digest().subarray(0, keyIdBytes);
}

function typedPublicKey(keys: KeySet): Buffer {
  const { x = "" } = createPublicKey(keys.checkpoint).export({ format: "jwk" });
  return Buffer.concat([ed25519, Buffer.from(x, "base64url")]);
}

/** The public key that outsiders verify with, in the signed-note format. */
export function verifierKeyOf(tenant: string, keys: KeySet): string {
  const origin = originOf(tenant, keys.ledger);
  const typedKey = typedPublicKey(keys);
  return `${origin}+${keyId(origin, typedKey).toString("hex")}+${typedKey.toString("base64")}`;
}

export function parseVerifierKey(text: string): VerifierKey | undefined {
  const [, origin, hex, encoded] = /^([^+\s]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})$/.exec(text.trim()) ?? [];
  if (origin === undefined || encoded === undefined) return undefined;
  const typedKey = Buffer.from(encoded, "base64");
  const id = keyId(origin, typedKey);
  if (typedKey[0] !== ed25519[0] || id.toString("hex") !== hex) return undefined;
  const jwk = { kty: "OKP", crv: "Ed25519", x: typedKey.subarray(1).toString("base64url") };
  return { origin, id, publicKey: createPublicKey({ key: jwk, format: "jwk" }) };
}

/** A C2SP signed note. `text` ends with a newline. */
export function signNote(tenant: string, keys: KeySet, text: string): string {
  const origin = originOf(tenant, keys.ledger);
  const signature = sign(null, Buffer.from(text), keys.checkpoint);
  return `${text}\n— ${origin} ${Buffer.concat([keyId(origin, typedPublicKey(keys)), signature]).toString("base64")}\n`;
}

function parseSignature(line: string): Signature | undefined {
  const [, name, encoded] = /^— ([^+\p{White_Space}]+) (\S+)$/u.exec(line) ?? [];
  if (name === undefined || encoded === undefined) return undefined;
  const bytes = Buffer.from(encoded, "base64");
  // Node's decoder passes over whatever is not base64.
  return bytes.length > keyIdBytes && bytes.toString("base64") === encoded ? { name, bytes } : undefined;
}

/** The text of a well-formed note that `key` signed. Signatures by others, such as witnesses, are passed over. */
export function openNote(note: string, key: VerifierKey): string | undefined {
  const split = note.lastIndexOf("\n\n");
  if (split < 0 || !note.endsWith("\n") || notInNote.test(note)) return undefined;
  const lines = note.slice(split + 2, -1).split("\n");
  const signatures = lines.flatMap((line) => parseSignature(line) ?? []);
  if (signatures.length !== lines.length || lines.length > signaturesMax) return undefined;
  const text = note.slice(0, split + 1);
  const own = signatures.filter(
    ({ name, bytes }) => name === key.origin && key.id.equals(bytes.subarray(0, keyIdBytes)),
  );
  const hold = own.every(({ bytes }) => verify(null, Buffer.from(text), key.publicKey, bytes.subarray(keyIdBytes)));
  return own.length > 0 && hold ? text : undefined;
}

/** Sign only a head that is committed: a signature cannot be taken back. */
export function signCheckpoint(tenant: string, keys: KeySet, { size, root }: Omit<Checkpoint, "origin">): string {
  const text = `${originOf(tenant, keys.ledger)}\n${size}\n${Buffer.from(root, "hex").toString("base64")}\n`;
  return signNote(tenant, keys, text);
}

/** The head that `key` vouches for in this note, if any. */
export function openCheckpoint(note: string, key: VerifierKey): Checkpoint | undefined {
  const [, origin, size, root] =
    /^(.+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*$/.exec(openNote(note, key) ?? "") ?? [];
  if (origin !== key.origin || root === undefined) return undefined;
  return { origin, size: Number(size), root: Buffer.from(root, "base64").toString("hex") };
}
