import type { Automaton } from "./automaton.js";
import { LineWraps, Scanner } from "./scanner.js";

const marker = Buffer.from("[REDACTED]");

/** Masks one stream of output. However the writes are split, the joined result is the same. */
export class MaskingStream {
  readonly #scanners: Scanner[];
  /** The stream's bytes from `#heldStart` on, at the front of `#room`, which has space to append to them. */
  #room: Buffer = Buffer.alloc(0);
  #heldLength = 0;
  #heldStart = 0;
  /** Everything before this offset has been returned, or is covered by a marker that has. */
  #shownUntil = 0;

  constructor(plain: Automaton, base64: Automaton) {
    this.#scanners = [new Scanner(plain), new Scanner(base64, new LineWraps())];
  }

  /** Returns all that can be shown now, holding back only what could still be the start of a value. */
  write(chunk: Buffer): Buffer {
    this.#hold(chunk);
    this.#scan();
    return this.#release(Math.min(...this.#scanners.map((scanner) => scanner.settledUntil())));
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
    const held = this.#room.subarray(0, this.#heldLength);
    for (const scanner of this.#scanners) scanner.scan(held, this.#heldStart);
  }

  #release(until: number): Buffer {
    const spans = this.#scanners.flatMap((scanner) => scanner.take(until)).sort((a, b) => a.start - b.start);
    const parts: Buffer[] = [];
    for (const { start, end } of spans) {
      // A match that overlaps the one before it shares that one's marker.
      if (start >= this.#shownUntil) parts.push(this.#unshown(start), marker);
      this.#shownUntil = Math.max(this.#shownUntil, end);
    }
    if (until > this.#shownUntil) parts.push(this.#unshown(until));
    this.#shownUntil = Math.max(this.#shownUntil, until);
    this.#room = this.#room.subarray(until - this.#heldStart);
    this.#heldLength -= until - this.#heldStart;
    this.#heldStart = until;
    return Buffer.concat(parts);
  }

  #unshown(until: number): Buffer {
    return this.#room.subarray(this.#shownUntil - this.#heldStart, until - this.#heldStart);
  }
}
