import { type KeyObject, sign, verify } from "node:crypto";
import { formatSignature, type NoteKey, noteKey, parseNote, signaturesBy } from "./signed-note.js";

/** A witness's word that a checkpoint extends all that it had seen of that origin, by C2SP tlog-cosignature. */
export interface Cosignature {
  /** The witness's own clock, in epoch seconds. */
  readonly seconds: number;
  /** To add to the checkpoint's other signature lines. */
  readonly line: string;
}

const timeBytes = 8;
const signatureBytes = 64;
/** The end of the year 9999. A later time cannot be printed. */
const secondsMax = 253_402_300_799;

function cosignedMessage(seconds: number, text: string): Buffer {
  return Buffer.from(`cosignature/v1\ntime ${seconds}\n${text}`);
}

/** The signature line for a checkpoint's text. */
export function cosign(name: string, privateKey: KeyObject, text: string, seconds: number): string {
  const time = Buffer.alloc(timeBytes);
  time.writeBigUInt64BE(BigInt(seconds));
  const signature = Buffer.concat([time, sign(null, cosignedMessage(seconds, text), privateKey)]);
  return formatSignature({ ...noteKey("witness", name, privateKey), signature });
}

/** This witness's cosignature in a signed checkpoint, if it has one that holds. */
export function cosignatureIn(checkpoint: string, witness: NoteKey): Cosignature | undefined {
  const note = parseNote(checkpoint);
  if (note === undefined) return undefined;
  for (const line of signaturesBy(note, witness)) {
    if (line.signature.length !== timeBytes + signatureBytes) continue;
    const seconds = Number(line.signature.readBigUInt64BE());
    const holds = verify(
      null,
      cosignedMessage(seconds, note.text),
      witness.publicKey,
      line.signature.subarray(timeBytes),
    );
    if (holds && seconds <= secondsMax) return { seconds, line: formatSignature(line) };
  }
  return undefined;
}
