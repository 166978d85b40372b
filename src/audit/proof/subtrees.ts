import type { Ledger } from "../../ledger/ledger.js";
import { keptSubtreeLeavesMin, leafHash, MerkleTree, nodeHash, type Span } from "../../ledger/merkle.js";
import { halves } from "./merkle-proofs.js";

/**
 * The roots of these subtrees, from the hashes that the node keeps and a few hundred stored events.
 * Nothing here is checked: test the proof against the head before handing it out.
 */
export function subtreeRoots(ledger: Ledger, spans: readonly Span[]): Promise<string[]> {
  return Promise.all(spans.map((span) => subtreeRoot(ledger, span)));
}

async function subtreeRoot(ledger: Ledger, span: Span): Promise<string> {
  const leaves = span.end - span.start;
  if (leaves < keptSubtreeLeavesMin) return hashStored(ledger, span);
  if (Number.isInteger(Math.log2(leaves))) return ledger.subtree(span) ?? "";
  const [left = "", right = ""] = await subtreeRoots(ledger, halves(span));
  return nodeHash(left, right);
}

async function hashStored({ store, tenant }: Ledger, { start, end }: Span): Promise<string> {
  const tree = new MerkleTree();
  while (start + tree.size < end) {
    const page = await store.read(tenant, start + tree.size, end - start - tree.size);
    if (page.length === 0) break;
    for (const { body } of page) tree.append(leafHash(body));
  }
  return tree.root();
}
