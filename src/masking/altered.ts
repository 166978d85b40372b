import { continueGap, endsWrappedLine, escapeByte, type Gap, gapBytesMax, isLineEnd } from "./gaps.js";
import type { Patterns } from "./patterns.js";
import { mayEscape, mayWrap, root } from "./trie.js";

/** Keeps the time linear. Only a value that repeats itself can be under way in this many readings at once. */
const readingsMax = 32;

/** One way to read the last bytes of output as the start of a pattern. */
interface Reading {
  /** The stream's offset where it began. */
  start: number;
  /** How far it is into the patterns' trie. */
  node: number;
  /** How far it is into the trie of escapes, or the root between characters. */
  spelling: number;
  gap: Gap;
  /** The bytes passed over since the last character. */
  gapBytes: number;
}

/**
 * Follows the matches that output has altered with an escape, a colour code or a line break. `%26` may be an escape or
 * three of the value's own bytes, so every reading is followed. One begins where it first departs from the exact
 * bytes, which the automaton has matched up to there.
 */
export class AlteredMatches {
  private readings: Reading[] = [];
  private next: Reading[] = [];
  private matchStart = Infinity;

  constructor(private readonly patterns: Patterns) {}

  get underWay(): boolean {
    return this.readings.length > 0;
  }

  earliestStart(): number {
    return Math.min(...this.readings.map(({ start }) => start));
  }

  /**
   * Reads the byte at `index`, which is at `offset` in the stream and follows the automaton's `state`.
   * Returns the start of the longest match that ends with it, or Infinity.
   */
  step(bytes: Buffer, index: number, offset: number, state: number): number {
    const { automaton, escapes } = this.patterns;
    const byte = bytes[index] ?? 0;
    const wraps = isLineEnd(byte) && endsWrappedLine(bytes, index);
    const departs = wraps || byte === escapeByte || escapes.step(root, byte) !== root;
    if (!departs && !this.underWay) return Infinity;

    this.matchStart = Infinity;
    for (const reading of this.readings) this.advance(reading, byte, wraps);
    for (let node = state, tried = 0; departs && tried < readingsMax; node = automaton.fallback(node), tried++) {
      this.depart(
        { start: offset - automaton.depth(node), node, spelling: root, gap: "none", gapBytes: 0 },
        byte,
        wraps,
      );
      if (node === root) break;
    }
    this.readings = this.next;
    this.next = [];
    return this.matchStart;
  }

  private advance(reading: Reading, byte: number, wraps: boolean): void {
    if (reading.gap !== "none") {
      this.passOver(reading, continueGap(reading.gap, byte));
      // A line break has no end of its own, so any byte after it may be the value's.
      if (reading.gap !== "line break") return;
    }
    if (reading.spelling === root) this.reach(reading.start, this.patterns.automaton.trie.child(reading.node, byte));
    this.depart(reading, byte, wraps);
  }

  /** Reads `byte` as anything but itself. */
  private depart(reading: Reading, byte: number, wraps: boolean): void {
    const { trie } = this.patterns.automaton;
    const { node, spelling } = reading;
    if (trie.isLeaf(node)) return;
    if (trie.has(node, mayEscape)) this.spell(reading, this.patterns.escapes.step(spelling, byte));
    if (byte === escapeByte && (node !== root || spelling !== root)) this.passOver(reading, "colour start");
    if (wraps && trie.has(node, mayWrap)) this.passOver(reading, "line break");
  }

  private spell({ start, node, gapBytes }: Reading, spelling: number): void {
    if (spelling === root) return;
    const { automaton, escapes } = this.patterns;
    if (escapes.trie.isPattern(spelling)) {
      for (const meaning of escapes.meaningsAt(spelling)) this.reach(start, automaton.trie.descendant(node, meaning));
    }
    if (!escapes.trie.isLeaf(spelling)) this.keep({ start, node, spelling, gap: "none", gapBytes });
  }

  private passOver({ start, node, spelling, gapBytes }: Reading, gap: Gap | undefined): void {
    if (gap !== undefined && gapBytes < gapBytesMax) this.keep({ start, node, spelling, gap, gapBytes: gapBytes + 1 });
  }

  private reach(start: number, node: number): void {
    if (node === root) return;
    const { trie } = this.patterns.automaton;
    if (trie.isPattern(node)) this.matchStart = Math.min(this.matchStart, start);
    if (!trie.isLeaf(node)) this.keep({ start, node, spelling: root, gap: "none", gapBytes: 0 });
  }

  private keep(reading: Reading): void {
    for (const other of this.next) {
      if (other.node !== reading.node || other.spelling !== reading.spelling || other.gap !== reading.gap) continue;
      other.start = Math.min(other.start, reading.start);
      return;
    }
    if (this.next.length < readingsMax) this.next.push(reading);
  }
}
