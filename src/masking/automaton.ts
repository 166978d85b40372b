import { type Marking, root, Trie } from "./trie.js";

/**
 * An Aho-Corasick matcher. A state's links are worked out when output first reaches it, since output hardly
 * ever goes more than a few bytes into a secret.
 */
export class Automaton {
  /** Counts additions. A state from an earlier version must not be used again. */
  version = 0;
  readonly trie = new Trie();
  private linkedVersion = -1;
  private fallbacks = new Int32Array(0);
  private depths = new Int32Array(0);
  private matchLengths = new Int32Array(0);

  add(pattern: Buffer, marking: Marking): void {
    this.trie.add(pattern, marking);
    this.version++;
  }

  /** The state to scan from. Call it again after an addition. */
  start(): number {
    if (this.linkedVersion !== this.version) {
      this.linkedVersion = this.version;
      this.fallbacks = new Int32Array(this.trie.size);
      this.depths = new Int32Array(this.trie.size);
      this.matchLengths = new Int32Array(this.trie.size);
    }
    return root;
  }

  step(state: number, byte: number): number {
    let parent = state;
    let next = this.trie.child(parent, byte);
    while (next === root && parent !== root) {
      parent = this.fallback(parent);
      next = this.trie.child(parent, byte);
    }
    if (next !== root && this.depths[next] === 0) this.link(parent, byte);
    return next;
  }

  /** The length of the longest pattern that ends at this state, or 0. */
  matchLength(state: number): number {
    return this.matchLengths[state] ?? 0;
  }

  /** How many of the last bytes could still grow into a pattern. */
  unfinishedLength(state: number): number {
    let node = state;
    while (node !== root && this.trie.isLeaf(node)) node = this.fallback(node);
    return this.depth(node);
  }

  /** How many of the last bytes are the start of a pattern. */
  depth(state: number): number {
    return this.depths[state] ?? 0;
  }

  /** The state of the next shorter start of a pattern that the last bytes make. */
  fallback(node: number): number {
    return this.fallbacks[node] ?? root;
  }

  /** Links `parent`'s child, and every state that it falls back to and that has no links yet. */
  private link(parent: number, byte: number): void {
    const unlinked: number[] = [];
    let fallback = root;
    for (let node = parent; ; node = this.fallback(node)) {
      const child = this.trie.child(node, byte);
      if (child !== root && this.depths[child] !== 0) {
        fallback = child;
        break;
      }
      if (child !== root) {
        this.depths[child] = (this.depths[node] ?? 0) + 1;
        unlinked.push(child);
      }
      if (node === root) break;
    }
    for (const node of unlinked.reverse()) {
      this.fallbacks[node] = fallback;
      this.matchLengths[node] = this.trie.isPattern(node) ? (this.depths[node] ?? 0) : this.matchLength(fallback);
      fallback = node;
    }
  }
}
