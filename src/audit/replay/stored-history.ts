import type { LedgerEvent } from "../../events/index.js";
import type { Head } from "../../ledger/commit-seal.js";
import { LedgerFault } from "../../ledger/errors.js";
import { type Source, verifiedCommits } from "../../ledger/history.js";
import { MerkleTree } from "../../ledger/merkle.js";
import { readSealed } from "../../ledger/sealed-values.js";
import type { StoredEvent } from "../../ledger/stores/store.js";
import type { History } from "./walk.js";

/** One at a time, so that each is garbage while it is young. Its commit's tag shows that the writer checked it. */
function* parsed(events: readonly StoredEvent[]): Generator<LedgerEvent> {
  for (const { body } of events) yield JSON.parse(body);
}

async function* pagesOf(source: Source, head: Head): AsyncGenerator<Iterable<LedgerEvent>> {
  const tree = new MerkleTree();
  for await (const { events } of verifiedCommits(source, tree, head.size)) yield parsed(events);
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
