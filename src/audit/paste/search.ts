import { Automaton } from "../../masking/automaton.js";
import { exact } from "../../masking/trie.js";

/** Bounds an automaton's memory. */
const patternBytesMax = 2 * 1024 * 1024;

/** Without white space, a value is found however it was indented, wrapped or ended. */
export function squeezed(text: string): string {
  return text.replace(/[ \t\r\n]+/g, "");
}

function* batchesOf(patterns: Iterable<string>): Generator<Set<string>> {
  let [batch, bytes] = [new Set<string>(), 0];
  for (const pattern of patterns) {
    batch.add(pattern);
    bytes += pattern.length;
    if (bytes < patternBytesMax) continue;
    yield batch;
    [batch, bytes] = [new Set(), 0];
  }
  if (batch.size > 0) yield batch;
}

/** The patterns that occur in any of the texts. Both are Latin-1. */
export function occurring(patterns: Iterable<string>, texts: readonly string[]): Set<string> {
  const found = new Set<string>();
  for (const batch of batchesOf(patterns)) {
    const automaton = new Automaton();
    for (const pattern of batch) automaton.add(Buffer.from(pattern, "latin1"), exact);
    const lengths = new Set([...batch].map(({ length }) => length));
    const reported = new Set<number>();
    for (const text of texts) {
      for (let at = 0, state = automaton.start(); at < text.length; at++) {
        state = automaton.step(state, text.charCodeAt(at));
        if (automaton.matchLength(state) === 0 || reported.has(state)) continue;
        reported.add(state);
        // The automaton names only the longest pattern that ends here, and another may be its tail.
        const longest = text.slice(at + 1 - automaton.matchLength(state), at + 1);
        for (const length of lengths) if (batch.has(longest.slice(-length))) found.add(longest.slice(-length));
      }
    }
  }
  return found;
}
