import type { LedgerEvent } from "../../events/index.js";
import type { Head } from "../../ledger/commit-seal.js";
import { LedgerFault } from "../../ledger/errors.js";
import { type Source, verifiedCommits } from "../../ledger/history.js";
import { MerkleTree } from "../../ledger/merkle.js";
import { readSealed } from "../../ledger/sealed-values.js";
import type { History } from "./walk.js";

async function* pagesOf(source: Source, head: Head): AsyncGenerator<LedgerEvent[]> {
  const tree = new MerkleTree();
  // The writer checked each event against its schema, and the commit's tag shows that these are its bytes.
  for await (const { events } of verifiedCommits(source, tree, head.size)) {
    yield events.map(({ body }): LedgerEvent => JSON.parse(body));
  }
  if (tree.root() !== head.root) throw new LedgerFault(head.size - 1, "the store's history is not this node's");
}

/** A ledger in its store, up to `head`. Reading throws a LedgerFault if the store has altered it. */
export function storedHistory(source: Source, head: Head): History {
  return {
    pages: pagesOf(source, head),
    async evidence(ref) {
      const bytes = await readSealed(source, ref);
      return bytes && JSON.parse(bytes.reveal().toString());
    },
  };
}
