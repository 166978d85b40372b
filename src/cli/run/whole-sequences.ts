import type { Masking } from "./output.js";

const sequenceBytesMax = 64;

/**
 * The letter that ends a terminal's control sequence could also start a secret, so masking holds it back. The terminal
 * would then take whatever comes next, such as the shell's prompt after Ctrl-Z, for that letter. This shows it early.
 */
export function withWholeSequences(masking: Masking): Masking {
  let shownEarly: number | undefined;
  const withoutRepeat = (shown: Buffer): Buffer => {
    if (shown.length === 0) return shown;
    const rest = shown[0] === shownEarly ? shown.subarray(1) : shown;
    shownEarly = undefined;
    return rest;
  };
  return {
    write(chunk: Buffer): Buffer {
      const shown = withoutRepeat(masking.write(chunk));
      const sequence = lastSequence(chunk);
      if (sequence === undefined || !shown.subarray(1 - sequence.length).equals(sequence.subarray(0, -1))) return shown;
      shownEarly = sequence.at(-1);
      return Buffer.concat([shown, sequence.subarray(-1)]);
    },
    end: (): Buffer => withoutRepeat(masking.end()),
  };
}

/** The control sequence that `chunk` ends with, if it does. */
function lastSequence(chunk: Buffer): Buffer | undefined {
  const tail = chunk.subarray(-sequenceBytesMax);
  const start = tail.lastIndexOf("\u001b[");
  return start >= 0 && /^[0-?]*[ -/]*[@-~]$/.test(tail.toString("latin1", start + 2))
    ? tail.subarray(start)
    : undefined;
}
