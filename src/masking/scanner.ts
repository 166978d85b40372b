import { AlteredMatches } from "./altered.js";
import type { Patterns } from "./patterns.js";
import { windowBytes } from "./prefilter.js";
import { root } from "./trie.js";

/** Offsets in a stream, with `end` just past the last byte. */
export interface Span {
  start: number;
  end: number;
}

/** Finds the patterns in one stream. */
export class Scanner {
  private version = -1;
  private state = root;
  private altered: AlteredMatches;
  private offset = 0;
  private takenUntil = 0;
  private spans: Span[] = [];

  constructor(private readonly patterns: Patterns) {
    this.altered = new AlteredMatches(patterns);
  }

  /** `held` is the stream's bytes from `heldStart` on. What is unsettled is scanned again if a pattern was added. */
  scan(held: Buffer, heldStart: number): void {
    if (this.version !== this.patterns.automaton.version) this.restart();
    this.state = this.stateAfter(held, heldStart);
    this.offset = heldStart + held.length;
  }

  private stateAfter(held: Buffer, heldStart: number): number {
    const { automaton, prefilter } = this.patterns;
    const { altered } = this;
    const view = new DataView(held.buffer, held.byteOffset, held.length);
    let { state } = this;
    let stop = windowBytes - 1;
    for (let index = this.offset - heldStart; index < held.length; index++) {
      if (index > stop && automaton.depth(state) < windowBytes && !altered.underWay) {
        stop = prefilter.nextStop(held, view, index);
        // Whatever is under way at the stop began within a window of it, so the automaton can start afresh there.
        if (stop - windowBytes > index) {
          index = stop - windowBytes;
          state = root;
        }
      }
      const end = heldStart + index + 1;
      const alteredStart = altered.step(held, index, end - 1, state);
      state = automaton.step(state, held[index] ?? 0);
      const start = Math.min(alteredStart, end - automaton.matchLength(state));
      if (start < end) this.found(start, end);
    }
    return state;
  }

  /** No match found later will start before this offset. */
  settledUntil(): number {
    return Math.min(this.offset - this.patterns.automaton.unfinishedLength(this.state), this.altered.earliestStart());
  }

  /** Removes and returns the matches that start at or before `offset`. */
  take(offset: number): Span[] {
    this.takenUntil = offset;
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

  private restart(): void {
    this.version = this.patterns.automaton.version;
    this.state = this.patterns.automaton.start();
    this.altered = new AlteredMatches(this.patterns);
    this.offset = this.takenUntil;
    this.spans = [];
  }
}
