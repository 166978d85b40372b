import { colourCodesIn, lookBehindBytes } from "./gaps.js";
import type { Patterns } from "./patterns.js";
import { Scanner } from "./scanner.js";

const marker = Buffer.from("[REDACTED]");

/** Masks one stream of output. However the writes are split, the joined result is the same. */
export class MaskingStream {
  readonly #scanner: Scanner;
  readonly #prepare: () => void;
  /** The stream's bytes from `#heldStart` on, at the front of `#room`, which has space to append to them. */
  #room: Buffer = Buffer.alloc(0);
  #heldLength = 0;
  #heldStart = 0;
  /** Everything before this offset has been returned, or is covered by a marker that has. */
  #shownUntil = 0;
  #matched = false;

  /** `prepare` brings the patterns up to date, and is called before any byte is looked at. */
  constructor(patterns: Patterns, prepare: () => void) {
    this.#prepare = prepare;
    this.#scanner = new Scanner(patterns);
  }

  /** Whether anything returned so far had a value masked in it. */
  get matched(): boolean {
    return this.#matched;
  }

  /** Returns all that can be shown now, holding back only what could still be the start of a value. */
  write(chunk: Buffer): Buffer {
    this.#hold(chunk);
    this.#scan();
    return this.#release(this.#scanner.settledUntil());
  }

  /** Returns what was held back. */
  end(): Buffer {
    this.#scan();
    return this.#release(this.#heldStart + this.#heldLength);
  }

  #hold(chunk: Buffer): void {
    const length = this.#heldLength + chunk.length;
    if (length > this.#room.length) {
      // Spare room keeps many small writes from each copying a long held prefix.
      const room = Buffer.allocUnsafe(length + this.#heldLength);
      this.#room.copy(room, 0, 0, this.#heldLength);
      this.#room = room;
    }
    chunk.copy(this.#room, this.#heldLength);
    this.#heldLength = length;
  }

  #scan(): void {
    if (this.#heldLength > 0) this.#prepare();
    this.#scanner.scan(this.#room.subarray(0, this.#heldLength), this.#heldStart);
  }

  #release(until: number): Buffer {
    const parts: Buffer[] = [];
    for (const { start, end } of this.#scanner.take(until)) {
      this.#matched = true;
      // A match that overlaps the one before it shares that one's marker.
      if (start >= this.#shownUntil) parts.push(this.#advance(start), marker);
      // Without its colour codes, a colour that ends inside the value would stay on.
      if (end > this.#shownUntil) parts.push(colourCodesIn(this.#advance(end)));
    }
    if (until > this.#shownUntil) parts.push(this.#advance(until));
    const dropped = Math.max(0, until - lookBehindBytes - this.#heldStart);
    this.#room = this.#room.subarray(dropped);
    this.#heldLength -= dropped;
    this.#heldStart += dropped;
    // The room is only appended to, so a part of it can be handed over without a copy.
    return parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
  }

  /** Moves `#shownUntil` on, and returns the bytes that it passed. */
  #advance(until: number): Buffer {
    const passed = this.#room.subarray(this.#shownUntil - this.#heldStart, until - this.#heldStart);
    this.#shownUntil = until;
    return passed;
  }
}
