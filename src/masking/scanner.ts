import type { Automaton } from "./automaton.js";

/** Offsets in a stream, with `end` just past the last byte. */
export interface Span {
  start: number;
  end: number;
}

/** Tools wrap base64 at 60, 64 or 76 columns. A shorter line's end is never waited on. */
const wrappedLineBytesMin = 60;
/** The most line ending and indentation between two lines of wrapped base64. */
const wrapGapBytesMax = 64;

const isBase64 = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w+/=-]/.test(String.fromCharCode(byte))));

/** Tells the line breaks inside wrapped base64 from all other bytes. */
export class LineWraps {
  private lineBytes = 0;
  private gapBytes = 0;

  skips(byte: number): boolean {
    const lineEnd = byte === 0x0a || byte === 0x0d;
    const inGap =
      this.gapBytes === 0
        ? lineEnd && this.lineBytes >= wrappedLineBytesMin
        : (lineEnd || byte === 0x20 || byte === 0x09) && this.gapBytes < wrapGapBytesMax;
    this.gapBytes = inGap ? this.gapBytes + 1 : 0;
    this.lineBytes = isBase64[byte] ? this.lineBytes + 1 : 0;
    return inGap;
  }

  /** A scan that starts again in mid-line cannot see how long the line is, so it takes it as long. */
  resume(): void {
    this.lineBytes = wrappedLineBytesMin;
    this.gapBytes = 0;
  }
}

/** Finds one automaton's patterns in one stream. */
export class Scanner {
  private version = -1;
  private state = 0;
  private offset = 0;
  private spans: Span[] = [];
  /** A ring of the offsets of the last bytes stepped through; skipped line breaks leave holes between them. */
  private offsets = new Float64Array(0);
  private steps = 0;

  constructor(
    private readonly automaton: Automaton,
    private readonly wraps?: LineWraps,
  ) {}

  /** `held` is the stream's bytes from `heldStart` on. They are all scanned again if a pattern was added. */
  scan(held: Buffer, heldStart: number): void {
    const { automaton, wraps } = this;
    if (this.version !== automaton.version) this.restart(heldStart);
    const { offsets } = this;
    const ringMask = offsets.length - 1;
    let { state, steps } = this;
    for (let index = this.offset - heldStart; index < held.length; index++) {
      const byte = held[index] ?? 0;
      if (wraps?.skips(byte)) continue;
      state = automaton.step(state, byte);
      offsets[steps] = heldStart + index;
      steps = (steps + 1) & ringMask;
      const length = automaton.matchLength(state);
      if (length > 0) this.found(offsets[(steps - length) & ringMask] ?? 0, heldStart + index + 1);
    }
    this.state = state;
    this.steps = steps;
    this.offset = heldStart + held.length;
  }

  /** No match found later will start before this offset. */
  settledUntil(): number {
    const length = this.automaton.unfinishedLength(this.state);
    return length === 0 ? this.offset : (this.offsets[(this.steps - length) & (this.offsets.length - 1)] ?? 0);
  }

  /** Removes and returns the matches that start at or before `offset`. */
  take(offset: number): Span[] {
    const later = this.spans.findIndex((span) => span.start > offset);
    return this.spans.splice(0, later === -1 ? this.spans.length : later);
  }

  private found(start: number, end: number): void {
    const span = { start, end };
    for (let last = this.spans.at(-1); last && last.end > start; last = this.spans.at(-1)) {
      span.start = Math.min(start, last.start);
      this.spans.pop();
    }
    this.spans.push(span);
  }

  private restart(offset: number): void {
    if (this.offset > 0) this.wraps?.resume();
    this.version = this.automaton.version;
    this.state = this.automaton.start();
    this.offset = offset;
    this.spans = [];
    this.offsets = new Float64Array(2 ** Math.ceil(Math.log2(this.automaton.longestPattern + 1)));
    this.steps = 0;
  }
}
