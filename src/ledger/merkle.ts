import { hash } from "node:crypto";

/** Hashes are hex: a short string costs less to make than a Buffer. */
export function leafHash(body: string): string {
  return hash("sha256", `\0${body}`);
}

const pair = Buffer.alloc(65, 0x01);

export function nodeHash(left: string, right: string): string {
  pair.write(left, 1, "hex");
  pair.write(right, 33, "hex");
  return hash("sha256", pair);
}

export interface Frontier {
  readonly size: number;
  /** The roots of the complete subtrees, largest first: one for each set bit of `size`. */
  readonly peaks: readonly string[];
}

/** The leaves from `start` up to, but not including, `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Complete subtrees of at least this many leaves are worth keeping. A smaller one is hashed again from its events. */
export const keptSubtreeLeavesMin = 256;

/** Hears the root of each subtree worth keeping, as its last leaf is added. */
export type SubtreeKeeper = (span: Span, root: string) => void;

/** An RFC 6962 tree that keeps only what it needs to grow and to give its root. */
export class MerkleTree {
  #size: number;
  readonly #peaks: string[];
  readonly #keep: SubtreeKeeper | undefined;

  constructor({ size, peaks }: Frontier = { size: 0, peaks: [] }, keep?: SubtreeKeeper) {
    this.#keep = keep;
    this.#size = size;
    this.#peaks = [...peaks];
  }

  get size(): number {
    return this.#size;
  }

  get frontier(): Frontier {
    return { size: this.#size, peaks: [...this.#peaks] };
  }

  append(leaf: string): void {
    let peak = leaf;
    const end = this.#size + 1;
    for (let leaves = 2; end % leaves === 0; leaves *= 2) {
      peak = nodeHash(this.#peaks.pop() as string, peak);
      if (leaves >= keptSubtreeLeavesMin) this.#keep?.({ start: end - leaves, end }, peak);
    }
    this.#peaks.push(peak);
    this.#size = end;
  }

  root(): string {
    return this.#size === 0 ? hash("sha256", "") : this.#peaks.reduceRight((right, left) => nodeHash(left, right));
  }

  clone(): MerkleTree {
    return new MerkleTree({ size: this.#size, peaks: this.#peaks }, this.#keep);
  }
}
