import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Head } from "../ledger/commit-tag.js";
import { LedgerFault } from "../ledger/errors.js";
import { holdsHead, type Source, verifiedCommits } from "../ledger/history.js";
import { leafHash, MerkleTree } from "../ledger/merkle.js";
import { AuditIndex, eventsPerTransactionMax } from "./index/audit-index.js";
import { isUnusableFile, Sql, StaleIndex } from "./index/sql.js";

/** Reading a few events that are not wanted costs less than another call to the store. */
const skippedEventsMax = 8;

/** One tenant's index file, kept in step with its store. It takes one call at a time. */
export class IndexedLedger {
  readonly source: Source;
  readonly #path: string;
  #open: { readonly index: AuditIndex; readonly tree: MerkleTree } | undefined;

  constructor(source: Source, path: string) {
    this.source = source;
    this.#path = path;
  }

  /**
   * Runs `use` on an index that holds exactly the history that `head` names. A fault may be the file's, which is
   * disposable, so it is believed only once it has happened on an index that was built afresh.
   */
  async at<Answer>(head: Head, use: (index: AuditIndex) => Answer | Promise<Answer>): Promise<Answer> {
    try {
      return await use(await this.#reach(head));
    } catch (error) {
      if (!(error instanceof LedgerFault || isUnusableFile(error))) throw error;
      this.discard();
      return use(await this.#reach(head));
    }
  }

  /** The head that the index is at, if it is open. */
  get head(): Head | undefined {
    return this.#open && { size: this.#open.tree.size, root: this.#open.tree.root() };
  }

  /** The stored text of these events, which must be in order. Each is the one that was verified. */
  async *bodies(index: AuditIndex, positions: readonly number[]): AsyncGenerator<string> {
    const { store, tenant } = this.source;
    let page = new Map<number, string>();
    for (const [at, position] of positions.entries()) {
      if (!page.has(position)) {
        const stored = await store.read(tenant, position, lastNearby(positions, at) - position + 1);
        page = new Map(stored.map((event) => [event.position, event.body]));
      }
      const body = page.get(position);
      if (body === undefined || !index.digests.matches(position, leafHash(body))) {
        throw new LedgerFault(position, "the event was changed or removed after it was verified");
      }
      yield body;
    }
  }

  close(): void {
    this.#open?.index.close();
    this.#open = undefined;
  }

  discard(): void {
    this.close();
    Sql.remove(this.#path);
  }

  async #reach(head: Head): Promise<AuditIndex> {
    try {
      const { index, tree } = this.#open ?? (await this.#openFile());
      let committed = tree.size;
      for await (const { events, leaves } of verifiedCommits(this.source, tree, head.size)) {
        events.forEach(({ position, body }, at) => {
          // The node has checked these same bytes against their schemas, as the root shows below.
          index.add(JSON.parse(body));
          index.digests.add(position, leaves[at] as string);
        });
        if (tree.size - committed < eventsPerTransactionMax) continue;
        index.commit(tree.frontier);
        committed = tree.size;
        await yieldToOthers();
      }
      if (tree.size !== head.size || tree.root() !== head.root) {
        throw new LedgerFault(head.size - 1, "the store holds another history than the one this node verified");
      }
      index.commit(tree.frontier);
      return index;
    } catch (error) {
      // The tree and the caches are ahead of the file.
      this.close();
      throw error;
    }
  }

  async #openFile(): Promise<{ index: AuditIndex; tree: MerkleTree }> {
    const index = new AuditIndex(this.#path);
    const tree = new MerkleTree(index.frontier);
    this.#open = { index, tree };
    if (await holdsHead(this.source, { size: tree.size, root: tree.root() })) return this.#open;
    throw new StaleIndex("the audit index is of another history");
  }
}

function lastNearby(positions: readonly number[], start: number): number {
  let at = start;
  while ((positions[at + 1] ?? Number.POSITIVE_INFINITY) - (positions[at] as number) <= skippedEventsMax) at += 1;
  return positions[at] as number;
}
