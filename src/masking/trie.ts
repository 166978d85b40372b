export const root = 0;

const continues = 1;
const branches = 2;
const endsPattern = 4;
/** Marks a node whose next character may be printed as an escape. */
export const mayEscape = 8;
/** Marks a node after which a tool may break the line. */
export const mayWrap = 16;

/** How output may alter one kind of pattern. */
export interface Marking {
  escapes: boolean;
  /** How many bytes come before the first place where a line may break. */
  wrapsAfter: number;
}

export const exact: Marking = { escapes: false, wrapsAfter: Infinity };

const escapable = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[^A-Za-z0-9]/.test(String.fromCharCode(byte))));

/** Programs escape anything but ASCII's letters and digits. */
export function isEscapable(byte: number): boolean {
  return escapable[byte] === 1;
}

function marksBefore(byte: number, index: number, { escapes, wrapsAfter }: Marking): number {
  return (escapes && isEscapable(byte) ? mayEscape : 0) | (index >= wrapsAfter ? mayWrap : 0);
}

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

  /** Returns the node where the pattern ends. */
  add(pattern: Buffer, marking: Marking = exact): number {
    let node = root;
    for (let index = 0; index < pattern.length; index++) {
      const byte = pattern[index] ?? 0;
      this.flag(node, marksBefore(byte, index, marking));
      const child = this.child(node, byte);
      if (child === root) {
        node = this.appendRun(node, pattern, index, marking);
        break;
      }
      node = child;
    }
    this.flag(node, endsPattern);
    return node;
  }

  /** The node that `byte` leads to, or the root if there is none. */
  child(node: number, byte: number): number {
    if (node === root) return this.rootEdges[byte] ?? root;
    const flags = this.flags[node] ?? 0;
    if (flags & continues && this.labels[node + 1] === byte) return node + 1;
    return flags & branches ? (this.edges.get(node * 256 + byte) ?? root) : root;
  }

  /** The node that `bytes` lead to, or the root if there is none. */
  descendant(node: number, bytes: Buffer): number {
    let reached = node;
    for (const byte of bytes) {
      reached = this.child(reached, byte);
      if (reached === root) break;
    }
    return reached;
  }

  isPattern(node: number): boolean {
    return this.has(node, endsPattern);
  }

  isLeaf(node: number): boolean {
    return !this.has(node, continues | branches);
  }

  has(node: number, flags: number): boolean {
    return ((this.flags[node] ?? 0) & flags) !== 0;
  }

  private appendRun(parent: number, pattern: Buffer, from: number, marking: Marking): number {
    const run = pattern.subarray(from);
    const first = this.size;
    const byte = run[0] ?? 0;
    this.size += run.length;
    if (this.size > this.labels.length) {
      this.labels = grown(this.labels.subarray(0, first), this.size * 2);
      this.flags = grown(this.flags.subarray(0, first), this.size * 2);
    }
    this.labels.set(run, first);
    const { flags } = this;
    for (let at = 1; at < run.length; at++) {
      flags[first + at - 1] = continues | marksBefore(run[at] ?? 0, from + at, marking);
    }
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
