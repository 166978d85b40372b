export const root = 0;

const continues = 1;
const branches = 2;
const endsPattern = 4;

/**
 * A trie that costs two bytes a node. The part of a pattern that no earlier one shares is stored as a run of
 * consecutive nodes, so only the edge into each run needs a map entry.
 */
export class Trie {
  size = 1;
  private labels: Uint8Array = new Uint8Array(256);
  private flags: Uint8Array = new Uint8Array(256);
  private readonly rootEdges = new Int32Array(256);
  private readonly edges = new Map<number, number>();

  add(pattern: Buffer): void {
    let node = root;
    let shared = 0;
    for (; shared < pattern.length; shared++) {
      const child = this.child(node, pattern[shared] ?? 0);
      if (child === root) break;
      node = child;
    }
    if (shared < pattern.length) node = this.appendRun(node, pattern.subarray(shared));
    this.flag(node, endsPattern);
  }

  /** The node that `byte` leads to, or the root if there is none. */
  child(node: number, byte: number): number {
    if (node === root) return this.rootEdges[byte] ?? root;
    const flags = this.flags[node] ?? 0;
    if (flags & continues && this.labels[node + 1] === byte) return node + 1;
    return flags & branches ? (this.edges.get(node * 256 + byte) ?? root) : root;
  }

  isPattern(node: number): boolean {
    return ((this.flags[node] ?? 0) & endsPattern) !== 0;
  }

  isLeaf(node: number): boolean {
    return this.flags[node] === endsPattern;
  }

  private appendRun(parent: number, run: Buffer): number {
    const first = this.size;
    const byte = run[0] ?? 0;
    this.size += run.length;
    if (this.size > this.labels.length) {
      this.labels = grown(this.labels.subarray(0, first), this.size * 2);
      this.flags = grown(this.flags.subarray(0, first), this.size * 2);
    }
    this.labels.set(run, first);
    this.flags.fill(continues, first, this.size - 1);
    this.flag(parent, branches);
    if (parent === root) this.rootEdges[byte] = first;
    else this.edges.set(parent * 256 + byte, first);
    return this.size - 1;
  }

  private flag(node: number, flag: number): void {
    this.flags[node] = (this.flags[node] ?? 0) | flag;
  }
}

function grown(bytes: Uint8Array, length: number): Uint8Array {
  const larger = new Uint8Array(length);
  larger.set(bytes);
  return larger;
}
