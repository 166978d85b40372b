/** What a match is passing over. A gap is bytes that a tool put inside a value: a colour code, or a line break. */
export type Gap = "none" | "colour start" | "colour" | "line break";

export const escapeByte = 0x1b;
/** The most bytes of gaps between two characters. It keeps what is held back in proportion to the value. */
export const gapBytesMax = 128;

/** Tools wrap base64 and plain hex at 60 columns or more. A shorter line's end is never waited on. */
const wrappedLineBytesMin = 60;
/** `openssl` puts 15 separated bytes on a line, and `od` 16. */
const wrappedHexLineBytesMin = 45;
/** How much settled output `endsWrappedLine` needs. */
export const lookBehindBytes = wrappedLineBytesMin;

const base64Bytes = byteSet(/[\w+/=-]/);
const separatedHexBytes = byteSet(/[\da-f :]/i);
// biome-ignore lint/suspicious/noControlCharactersInRegex: ESC is what starts a colour code.
const colourCode = /\x1b\[[\d;:]*[mK]/g;
const nothing = Buffer.alloc(0);

export function isLineEnd(byte: number): boolean {
  return byte === 0x0a || byte === 0x0d;
}

export function startsGap(byte: number): boolean {
  return byte === escapeByte || isLineEnd(byte);
}

/** The index of the first byte from `start` on that is in no gap. Undefined if it is not in sight, or is in doubt. */
export function gapEnd(bytes: Buffer, start: number, wraps: boolean): number | undefined {
  const end = Math.min(bytes.length, start + gapBytesMax);
  let index = start;
  while (index < end) {
    const byte = bytes[index] ?? 0;
    if (byte === escapeByte) {
      if (++index === end || bytes[index] !== 0x5b) return undefined;
      do index++;
      while (index < end && isColourParameter(bytes[index] ?? 0));
      if (index === end || !endsColour(bytes[index++] ?? 0)) return undefined;
    } else if (wraps && isLineEnd(byte)) {
      while (index < end && isInLineBreak(bytes[index] ?? 0)) index++;
    } else return index;
  }
  return undefined;
}

/** Whether the line that ends at `index` looks like one line of wrapped base64 or hex. */
export function endsWrappedLine(bytes: Buffer, index: number): boolean {
  return (
    endsInRun(bytes, index, base64Bytes, wrappedLineBytesMin) ||
    endsInRun(bytes, index, separatedHexBytes, wrappedHexLineBytesMin)
  );
}

/** The gap after one more byte, or undefined if the byte is no part of it. */
export function continueGap(gap: Gap, byte: number): Gap | undefined {
  if (gap === "line break") return isInLineBreak(byte) ? gap : undefined;
  if (gap === "colour start") return byte === 0x5b ? "colour" : undefined;
  if (endsColour(byte)) return "none";
  return isColourParameter(byte) ? gap : undefined;
}

export function colourCodesIn(bytes: Buffer): Buffer {
  if (!bytes.includes(escapeByte)) return nothing;
  return Buffer.from(bytes.toString("latin1").match(colourCode)?.join("") ?? "");
}

function isInLineBreak(byte: number): boolean {
  return isLineEnd(byte) || byte === 0x20 || byte === 0x09;
}

/** A digit, `:` or `;`. */
function isColourParameter(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x3b;
}

/** `m` sets the colour, and grep follows it with `K`, which clears the rest of the line. */
function endsColour(byte: number): boolean {
  return byte === 0x6d || byte === 0x4b;
}

function endsInRun(bytes: Buffer, end: number, members: Uint8Array, length: number): boolean {
  if (end < length) return false;
  for (let index = end - 1; index >= end - length; index--) if (!members[bytes[index] ?? 0]) return false;
  return true;
}

function byteSet(member: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(member.test(String.fromCharCode(byte))));
}
