import { gapEnd, isLineEnd, startsGap } from "./gaps.js";

/** The filter knows a match by this many of its first bytes, which it holds as one 32-bit number. */
export const windowBytes = 4;
/** It also knows the window that is one byte further on, and so needs to look at only every second window. */
export const startBytes = windowBytes + 1;

/** Passes quickly over output in which nothing can match. It may stop for nothing, but never misses a place. */
export class Prefilter {
  /** A Bloom filter of the known windows. One hash picks a slot, and another one of the slot's bits. */
  private readonly slots = new Uint8Array(2 ** 18);
  /** The first window of each match, by how many bytes it has. */
  private readonly starts = new Map<number, Set<number>>();
  /** Marks the bytes that a gap inside a first window can follow, letters in either case. */
  private readonly beforeGaps = new Uint8Array(256);

  /** `start` is the first `startBytes` of a match as they are printed, or the whole of a shorter match. */
  add(start: Buffer): void {
    const length = Math.min(start.length, windowBytes);
    const window = start.readIntBE(0, length);
    // A short match can follow any bytes, so every window may end in it.
    if (length < windowBytes && !this.starts.has(length)) this.slots.fill(0xff);
    this.starts.set(length, (this.starts.get(length) ?? new Set<number>()).add(keyOf(window, length)));
    for (const byte of start.subarray(0, length - 1)) {
      this.beforeGaps[byte] = 1;
      if (byte >= 0x61 && byte <= 0x7a) this.beforeGaps[byte - 0x20] = 1;
    }
    this.mark(window);
    const next = start[windowBytes];
    if (next !== undefined) this.mark((window << 8) | next);
    else for (let byte = 0; byte < 256; byte++) this.mark((window << 8) | byte);
  }

  /**
   * The first index from `from` on where a first window ends or is broken by a gap, or else one of the last four.
   * `view` shows `bytes`, and a window's worth of them must come before `from`.
   */
  nextStop(bytes: Buffer, view: DataView, from: number): number {
    const { slots, beforeGaps } = this;
    const lastWord = bytes.length - 4;
    let word = nextSuspect(slots, view, from, lastWord);
    for (; word <= lastWord; word = nextSuspect(slots, view, word + 4, lastWord)) {
      for (let index = word; index < word + 4; index++) {
        const window = view.getInt32(index - 3);
        if (this.endsInStart(window)) return index;
        if (!startsGap(window & 0xff)) continue;
        if (beforeGaps[(window >> 8) & 0xff] === 1 && this.startSpansGap(bytes, index, window >> 8)) return index;
      }
    }
    return Math.min(word, bytes.length - 1);
  }

  private mark(window: number): void {
    this.slots[slotOf(window)] = (this.slots[slotOf(window)] ?? 0) | bitOf(window);
  }

  private endsInStart(window: number): boolean {
    return ((this.slots[slotOf(window)] ?? 0) & bitOf(window)) !== 0 && this.surelyEndsInStart(window);
  }

  private surelyEndsInStart(window: number): boolean {
    for (const [length, keys] of this.starts) if (keys.has(keyOf(window, length))) return true;
    return false;
  }

  /** Whether the bytes on the two sides of the gap at `gapStart` make a first window, or might with more output. */
  private startSpansGap(bytes: Buffer, gapStart: number, before: number): boolean {
    // A wrapped line holds no colour code, so a line end that follows one is the value's own.
    const wraps = isLineEnd(bytes[gapStart] ?? 0);
    if (wraps && isLineEnd(before & 0xff)) return false;
    let window = before;
    for (let index = gapStart, joined = 1; joined < windowBytes; index++, joined++) {
      const next = index < bytes.length && (bytes[index] ?? 0) >= 0x20 ? index : gapEnd(bytes, index, wraps);
      if (next === undefined) return true;
      index = next;
      window = (window << 8) | (bytes[index] ?? 0);
      if (this.endsInStart(window)) return true;
    }
    return false;
  }
}

/**
 * Finds the next four bytes that hit the Bloom filter or hold a control character. Nearly all the time goes here.
 * The numbers here and below are not named, since the bundler would make them variables, and this loop slower.
 */
function nextSuspect(slots: Uint8Array, view: DataView, from: number, lastWord: number): number {
  let index = from;
  for (; index <= lastWord; index += 4) {
    const word = view.getInt32(index);
    const hits = (slots[slotOf(view.getInt32(index - 2))] ?? 0) | (slots[slotOf(word)] ?? 0);
    const controlBytes = (word - 0x20202020) & ~word & 0x80808080;
    if ((hits | controlBytes) !== 0) break;
  }
  return index;
}

// Each of these three first makes letters lowercase, since escapes match in either case.

function keyOf(window: number, lastBytes: number): number {
  return (window | 0x20202020) << (8 * (windowBytes - lastBytes));
}

function slotOf(window: number): number {
  return Math.imul(window | 0x20202020, 0x61c88647) >>> 14;
}

function bitOf(window: number): number {
  return 1 << (Math.imul(window | 0x20202020, 0x2c1b3c6d) >>> 29);
}
