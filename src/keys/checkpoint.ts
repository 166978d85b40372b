import { type KeyObject, sign, verify } from "node:crypto";
import {
  formatNoteKey,
  formatSignature,
  type NoteKey,
  noteKey,
  parseNote,
  parseNoteKey,
  signaturesBy,
} from "../notes/signed-note.js";
import type { KeySet } from "./key-set.js";

/** A tree head, as a C2SP tlog-checkpoint states it. `root` is in hex. */
export interface Checkpoint {
  readonly origin: string;
  readonly size: number;
  readonly root: string;
}

/** A log's key, whose name is its origin. */
export interface VerifierKey extends NoteKey {
  readonly origin: string;
}

export function keyUnder(origin: string, key: KeyObject): VerifierKey {
  return { ...noteKey("log", origin, key), origin };
}

/** The public key that outsiders verify with, in the signed-note format. */
export function verifierKeyOf(origin: string, keys: KeySet): string {
  return formatNoteKey("log", keyUnder(origin, keys.checkpoint));
}

export function parseVerifierKey(text: string): VerifierKey | undefined {
  const key = parseNoteKey("log", text);
  return key && { ...key, origin: key.name };
}

/** A C2SP signed note, with a signature by each of `signers`. `text` ends with a newline. */
export function signNote(origin: string, signers: KeySet | readonly KeySet[], text: string): string {
  const lines = [signers]
    .flat()
    .map(({ checkpoint }) =>
      formatSignature({ ...keyUnder(origin, checkpoint), signature: sign(null, Buffer.from(text), checkpoint) }),
    );
  return `${text}\n${lines.join("")}`;
}

/** The text of a well-formed note that `key` signed. Signatures by others, such as witnesses, are passed over. */
export function openNote(signed: string, key: VerifierKey): string | undefined {
  const note = parseNote(signed);
  if (note === undefined) return undefined;
  const own = signaturesBy(note, key);
  const hold = own.every(({ signature }) => verify(null, Buffer.from(note.text), key.publicKey, signature));
  return own.length > 0 && hold ? note.text : undefined;
}

export function checkpointText({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${Buffer.from(root, "hex").toString("base64")}\n`;
}

/** Sign only a head that is committed: a signature cannot be taken back. */
export function signCheckpoint(
  origin: string,
  signers: KeySet | readonly KeySet[],
  { size, root }: Omit<Checkpoint, "origin">,
): string {
  return signNote(origin, signers, checkpointText({ origin, size, root }));
}

/** What the text of a note says, if it is a checkpoint's. */
export function parseCheckpoint(text: string): Checkpoint | undefined {
  const [, origin, size, root] = /^(.+)\n(0|[1-9]\d{0,14})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*$/.exec(text) ?? [];
  if (origin === undefined || root === undefined) return undefined;
  return { origin, size: Number(size), root: Buffer.from(root, "base64").toString("hex") };
}

/** The head that `key` vouches for in this note, if any. */
export function openCheckpoint(note: string, key: VerifierKey): Checkpoint | undefined {
  const checkpoint = parseCheckpoint(openNote(note, key) ?? "");
  return checkpoint?.origin === key.origin ? checkpoint : undefined;
}
