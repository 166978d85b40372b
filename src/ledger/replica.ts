import { setImmediate as yieldToIo } from "node:timers/promises";
import { type LedgerEvent, parseEvent } from "../events/index.js";
import { ledgerFacts } from "../projections/ledger.js";
import { applyEvent, type State } from "../projections/state.js";
import type { Head } from "./commit-seal.js";
import { LedgerFault } from "./errors.js";
import { assertExtends, behind, type Heads } from "./heads.js";
import { holdsHead, type Source, type VerifiedCommit, verifiedCommits } from "./history.js";
import type { MerkleTree, Span } from "./merkle.js";
import { Overlay } from "./overlay.js";
import { StateFile } from "./state-file.js";
import type { StoredEvent } from "./stores/store.js";

const unflushedRowsMax = 2000;
/** Bounds the tail that a start after a crash has to replay. */
const unflushedEventsMax = 20_000;
const eventsBetweenYields = 2000;

export interface ReplicaOptions extends Source {
  readonly stateFile: string;
  readonly heads: Heads;
  /** Hears of each commit once it is in the state, whichever node wrote it. */
  readonly committed: (events: readonly LedgerEvent[]) => void;
  readonly flushFailed: (error: unknown) => void;
}

/** This node's copy of one ledger's state. It takes in only commits that it wrote, or whose tags verify. */
export class Replica {
  readonly #options: ReplicaOptions;
  #file: StateFile;
  #overlay: Overlay;
  #tree: MerkleTree;
  #checked = false;
  #flushedSize: number;
  #rememberedSize = 0;

  constructor(options: ReplicaOptions) {
    this.#options = options;
    this.#file = StateFile.open(options.stateFile);
    this.#overlay = new Overlay(this.#file.tables);
    this.#tree = this.#file.tree();
    this.#flushedSize = this.#tree.size;
  }

  get state(): State {
    return this.#file.tables;
  }

  get overlay(): Overlay {
    return this.#overlay;
  }

  get size(): number {
    return this.#tree.size;
  }

  get head(): Head {
    return { size: this.#tree.size, root: this.#tree.root() };
  }

  /** False until the stored state has been checked against the store. */
  get checked(): boolean {
    return this.#checked;
  }

  subtree(span: Span): string | undefined {
    return span.end <= this.size ? this.#file.subtree(span) : undefined;
  }

  /** A copy for a batch to grow. */
  draftTree(): MerkleTree {
    return this.#tree.clone();
  }

  /** Makes the overlay the committed state. `tree` covers `events`, and the replica now owns it. */
  advance(tree: MerkleTree, events: readonly LedgerEvent[]): void {
    this.#overlay.commit();
    this.#tree = tree;
    const unflushedEvents = tree.size - this.#flushedSize;
    if (unflushedEvents > unflushedEventsMax || this.#file.unflushedRows > unflushedRowsMax) this.flush();
    this.#options.committed(events);
  }

  /** Folds what others have appended, and answers whether there was any. */
  async catchUp(): Promise<boolean> {
    this.#overlay.discard();
    if (!this.#checked) await this.#checkAgainstStore();
    const start = this.size;
    const size = await this.#options.store.head(this.#options.tenant);
    if (size < start) throw behind(size, start);
    if (size === start) return false;

    const tree = this.draftTree();
    let yieldedAt = start;
    for await (const commit of verifiedCommits(this.#options, tree, size)) {
      this.advance(tree.clone(), this.#fold(commit));
      if (tree.size - yieldedAt < eventsBetweenYields) continue;
      yieldedAt = tree.size;
      await yieldToIo();
    }
    return true;
  }

  /** Throws the stored state away, so that the next catch-up folds the ledger from its first event. */
  reset(): void {
    this.#file.close();
    this.#file = StateFile.create(this.#options.stateFile);
    this.#overlay = new Overlay(this.#file.tables);
    this.#tree = this.#file.tree();
    this.#flushedSize = 0;
    this.#checked = false;
  }

  /** Makes the next start fold from the first event. Until then, the open file goes on working. */
  forget(): void {
    StateFile.remove(this.#options.stateFile);
  }

  /** The file is disposable, so failing to write it costs only time at the next start. */
  flush(): void {
    if (this.#flushedSize === this.size) return;
    try {
      this.#file.flush(this.#tree.frontier);
      this.#flushedSize = this.size;
    } catch (error) {
      this.#options.flushFailed(error);
    }
  }

  async rememberHead(): Promise<void> {
    if (!this.#checked || this.size <= this.#rememberedSize) return;
    const { id: ledger, epoch } = ledgerFacts(this.state);
    const { head } = this;
    await this.#options.heads.write(this.#options.tenant, { ledger, epoch, ...head });
    this.#rememberedSize = head.size;
  }

  close(): void {
    this.flush();
    this.#file.close();
  }

  async #checkAgainstStore(): Promise<void> {
    const seen = this.#options.heads.read(this.#options.tenant);
    if (seen !== undefined) await assertExtends(this.#options, seen);
    this.#rememberedSize = seen?.size ?? 0;
    if (!(await holdsHead(this.#options, this.head))) this.reset();
    this.#checked = true;
  }

  #fold({ events: stored, seal }: VerifiedCommit): LedgerEvent[] {
    const events = stored.map(readable);
    for (const event of events) applyEvent(this.#overlay.tables, event);
    const { keys, epoch } = ledgerFacts(this.#overlay.tables);
    if (seal.keys !== keys || seal.epoch !== epoch) {
      throw new LedgerFault(this.size, "the commit was tagged with retired keys, or for another epoch");
    }
    return events;
  }
}

function readable({ position, body }: StoredEvent): LedgerEvent {
  try {
    return parseEvent(body);
  } catch {
    throw new LedgerFault(position, "this version cannot read the event; run the version of txco-ledger that wrote it");
  }
}
