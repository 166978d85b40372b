import type { Head } from "../../ledger/commit-tag.js";
import { nodeHash, type Span } from "../../ledger/merkle.js";

/** RFC 6962 splits a span at the largest power of two below its length. */
export function halves({ start, end }: Span): [left: Span, right: Span] {
  let leaves = 1;
  while (leaves * 2 < end - start) leaves *= 2;
  return [
    { start, end: start + leaves },
    { start: start + leaves, end },
  ];
}

/** Walks from the root toward a leaf until `arrived`, and answers where it stopped and the siblings, lowest first. */
function descend(size: number, leaf: number, arrived: (span: Span) => boolean): { node: Span; siblings: Span[] } {
  let node = { start: 0, end: size };
  const siblings: Span[] = [];
  while (!arrived(node)) {
    const [left, right] = halves(node);
    siblings.unshift(leaf < left.end ? right : left);
    node = leaf < left.end ? left : right;
  }
  return { node, siblings };
}

/** The subtrees whose roots are the inclusion proof of a leaf, which must be in the tree. */
export function inclusionSpans(position: number, size: number): Span[] {
  return descend(size, position, ({ start, end }) => end - start === 1).siblings;
}

/** The subtrees whose roots are the consistency proof between two sizes, with 0 < `older` <= `size`. */
export function consistencySpans(older: number, size: number): Span[] {
  const { node, siblings } = descend(size, older - 1, ({ end }) => end === older);
  // A node that starts at 0 is the whole older tree, whose root the verifier has.
  return node.start === 0 ? siblings : [node, ...siblings];
}

export function provesInclusion(leaf: string, position: number, proof: readonly string[], head: Head): boolean {
  if (position >= head.size) return false;
  const spans = inclusionSpans(position, head.size);
  if (spans.length !== proof.length) return false;
  const join = (below: string, sibling: string, step: number): string =>
    (spans[step] as Span).start > position ? nodeHash(below, sibling) : nodeHash(sibling, below);
  return proof.reduce(join, leaf) === head.root;
}

export function provesConsistency(older: Head, proof: readonly string[], head: Head): boolean {
  if (older.size < 1 || older.size > head.size) return false;
  const spans = consistencySpans(older.size, head.size);
  if (spans.length !== proof.length) return false;
  let [olderRoot, root] = [older.root, older.root];
  for (const [step, { end }] of spans.entries()) {
    const hash = proof[step] as string;
    if (end === older.size) [olderRoot, root] = [hash, hash];
    else if (end < older.size) [olderRoot, root] = [nodeHash(hash, olderRoot), nodeHash(hash, root)];
    else root = nodeHash(root, hash);
  }
  return olderRoot === older.root && root === head.root;
}
