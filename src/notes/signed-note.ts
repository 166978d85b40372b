import { createHash, createPublicKey, type KeyObject } from "node:crypto";

/** The C2SP signature types in use here. Both are Ed25519, over different messages. */
const keyTypes = { log: 0x01, witness: 0x04 } as const;
type KeyType = keyof typeof keyTypes;

/** A public key, as signature lines refer to it. */
export interface NoteKey {
  readonly name: string;
  readonly id: Buffer;
  readonly publicKey: KeyObject;
}

export interface SignatureLine {
  readonly name: string;
  readonly id: Buffer;
  readonly signature: Buffer;
}

/** Nothing in it has been verified. */
export interface Note {
  readonly text: string;
  readonly signatures: readonly SignatureLine[];
}

const keyIdBytes = 4;
const signaturesMax = 100;
/** A note is UTF-8, with no ASCII control character but the newline. */
const notInNote = /[^\n -\ud7ff\ue000-\u{10ffff}]/u;

function typedKey(type: KeyType, publicKey: KeyObject): Buffer {
  const { x = "" } = publicKey.export({ format: "jwk" });
  return Buffer.concat([Buffer.of(keyTypes[type]), Buffer.from(x, "base64url")]);
}

/** `key` may be the private one. */
export function noteKey(type: KeyType, name: string, key: KeyObject): NoteKey {
  const publicKey = key.type === "public" ? key : createPublicKey(key);
  const id = createHash("sha256").update(`${name}\n`).update(typedKey(type, publicKey)).digest();
  return { name, id: id.subarray(0, keyIdBytes), publicKey };
}

/** `NAME+ID+KEY`, which the specification calls a verifier key. */
export function formatNoteKey(type: KeyType, { name, id, publicKey }: NoteKey): string {
  return `${name}+${id.toString("hex")}+${typedKey(type, publicKey).toString("base64")}`;
}

export function parseNoteKey(type: KeyType, text: string): NoteKey | undefined {
  const [, name, encoded] = /^([^+\s]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})$/.exec(text.trim()) ?? [];
  if (name === undefined || encoded === undefined) return undefined;
  const jwk = { kty: "OKP", crv: "Ed25519", x: Buffer.from(encoded, "base64").subarray(1).toString("base64url") };
  const key = noteKey(type, name, createPublicKey({ key: jwk, format: "jwk" }));
  // This checks the type and the id.
  return formatNoteKey(type, key) === text.trim() ? key : undefined;
}

export function formatSignature({ name, id, signature }: SignatureLine): string {
  return `— ${name} ${Buffer.concat([id, signature]).toString("base64")}\n`;
}

function parseSignature(line: string): SignatureLine | undefined {
  const [, name, encoded] = /^— ([^+\p{White_Space}]+) (\S+)$/u.exec(line) ?? [];
  if (name === undefined || encoded === undefined) return undefined;
  const bytes = Buffer.from(encoded, "base64");
  // Node's decoder passes over whatever is not base64.
  if (bytes.length <= keyIdBytes || bytes.toString("base64") !== encoded) return undefined;
  return { name, id: bytes.subarray(0, keyIdBytes), signature: bytes.subarray(keyIdBytes) };
}

/** Undefined unless it is a well-formed C2SP signed note. */
export function parseNote(note: string): Note | undefined {
  const split = note.lastIndexOf("\n\n");
  if (split < 0 || !note.endsWith("\n") || notInNote.test(note)) return undefined;
  const lines = note.slice(split + 2, -1).split("\n");
  if (lines.length > signaturesMax) return undefined;
  const signatures = lines.flatMap((line) => parseSignature(line) ?? []);
  return signatures.length === lines.length ? { text: note.slice(0, split + 1), signatures } : undefined;
}

/** The lines that claim to be this key's. */
export function signaturesBy({ signatures }: Note, key: NoteKey): SignatureLine[] {
  return signatures.filter(({ name, id }) => name === key.name && id.equals(key.id));
}
