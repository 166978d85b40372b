import { setImmediate as yieldToIo } from "node:timers/promises";
import { type LedgerEvent, parseEvent } from "../events/index.js";
import { ledgerFacts, onlyRow } from "../projections/ledger.js";
import { applyEvent, type State } from "../projections/state.js";
import { type Head, type TurnRequest, tagCommit } from "./commit-tag.js";
import { LedgerFault, Refused } from "./errors.js";
import { assertExtends, behind, forked, type HeadMemory, type RememberedHead } from "./heads.js";
import { endsAt, eventsPerRead, holdsHead, type Source, type VerifiedCommit, verifiedCommits } from "./history.js";
import { foldOverTurns, isLongFold } from "./long-folds.js";
import { MerkleTree, type Span } from "./merkle.js";
import { Overlay } from "./overlay.js";
import { StateFile } from "./state-file.js";
import type { StoredEvent } from "./stores/store.js";

const unflushedRowsMax = 2000;
/** Bounds the tail that a start after a crash has to replay. */
const unflushedEventsMax = 20_000;
const flushDelayMs = 100;
/** A flush of more is done in slices. Each commit adds to its own slice, so that the flush keeps ahead of them. */
export const rowsPerFlushSlice = 2500;
const rowsPerEvent = 8;
const eventsBetweenYields = 2000;

export interface ReplicaOptions extends Source {
  readonly stateFile: string;
  readonly heads: HeadMemory;
  /** Hears of each commit once it is in the state, whichever node wrote it. */
  readonly committed: (events: readonly LedgerEvent[]) => void;
  /** Hears of each commit that another node writes while this one is running. */
  readonly rivalCommitted: (turn: TurnRequest | undefined) => void;
  readonly flushFailed: (error: unknown) => void;
  /** Hears that the state was needed again after `rest`. */
  readonly woke: () => void;
}

interface OpenState {
  readonly file: StateFile;
  readonly overlay: Overlay;
}

/** This node's copy of one ledger's state. It takes in only commits that it wrote, or whose tags verify. */
export class Replica {
  readonly #options: ReplicaOptions;
  /** Undefined while the replica rests. */
  #open: OpenState | undefined;
  #tree: MerkleTree;
  #checked = false;
  #closed = false;
  /** The remembered head, until the fold has passed through it or reached a later epoch. */
  #owed: RememberedHead | undefined;
  #storeSize = 0;
  #flushedSize: number;
  #flushFrom = 0;
  #rememberedSize = 0;

  constructor(options: ReplicaOptions) {
    this.#options = options;
    this.#open = withOverlay(StateFile.open(options.stateFile));
    this.#tree = this.#file.tree();
    this.#flushedSize = this.#tree.size;
  }

  get #file(): StateFile {
    return this.wake().file;
  }

  get state(): State {
    return this.#file.tables;
  }

  get overlay(): Overlay {
    return this.wake().overlay;
  }

  get size(): number {
    return this.#tree.size;
  }

  get head(): Head {
    return { size: this.#tree.size, root: this.#tree.root() };
  }

  /** How the commit tag of the last commit starts: its keys, epoch and MAC. */
  get lastTagStart(): string | undefined {
    const facts = this.state.ledger.get(onlyRow);
    return facts && tagCommit(this.#options.keyring.get(facts.keys), facts.epoch, this.head, []);
  }

  /** False until the stored state has been checked against the store. */
  get checked(): boolean {
    return this.#checked;
  }

  /** How many events the store held, when it was last asked, that are not folded yet. */
  get lag(): number {
    return Math.max(this.#storeSize - this.size, 0);
  }

  get unremembered(): number {
    return this.#checked ? Math.max(this.size - this.#rememberedSize, 0) : 0;
  }

  get unflushed(): number {
    return this.size - this.#flushedSize;
  }

  subtree(span: Span): string | undefined {
    return span.end <= this.size ? this.#file.subtree(span) : undefined;
  }

  /** A copy for a batch to grow. */
  draftTree(): MerkleTree {
    this.wake();
    return this.#tree.clone();
  }

  /** Makes the overlay the committed state. `tree` covers `events`, and the replica now owns it. */
  advance(tree: MerkleTree, events: readonly LedgerEvent[]): void {
    const rowsBefore = this.#file.unflushedRows;
    this.overlay.commit();
    this.#tree = tree;
    const rows = this.#file.unflushedRows;
    // A large apply changes thousands of rows at once. Requests that waited for its fold go before its flush.
    if (rowsBefore <= unflushedRowsMax && rows > 2 * unflushedRowsMax)
      this.#flushFrom = performance.now() + flushDelayMs;
    if (rows > unflushedRowsMax || tree.size - this.#flushedSize > unflushedEventsMax)
      this.flush(rowsPerFlushSlice + rowsPerEvent * events.length);
    this.#options.committed(events);
  }

  /** Folds up to the store's true head, and answers whether there was anything to fold. */
  async catchUp(): Promise<boolean> {
    if (!this.#checked) await this.#checkAgainstStore();
    const start = this.size;
    const size = await this.#options.store.head(this.#options.tenant);
    if (size < start) throw behind(size, start);
    if (size > start) await this.#foldUpTo(size);
    // A store that went back may have grown to the same size again.
    else if (!(await holdsHead(this.#options, this.head))) throw forked(size);
    const owed = this.#owed?.size;
    if (owed !== undefined) throw size < owed ? behind(size, owed) : forked(owed);
    this.#checked = true;
    return size > start;
  }

  /** As `catchUp`, most often in one read, but with no proof of having reached the head. */
  async follow(): Promise<unknown> {
    if (!this.#checked || this.size === 0) return this.catchUp();
    const { store, tenant, keyring } = this.#options;
    const [last, ...fresh] = await store.read(tenant, this.size - 1, eventsPerRead);
    if (!(await endsAt(keyring, last, this.head))) {
      // That may have been a deposed leader's answer, and asking for the head finds the true one.
      const size = await store.head(tenant);
      if (size < this.size) throw behind(size, this.size);
      if (!(await holdsHead(this.#options, this.head))) throw forked(this.size);
      return this.catchUp();
    }
    if (fresh.length === 0) return;
    if (fresh.length === eventsPerRead - 1 || fresh.at(-1)?.commitTag === undefined) return this.catchUp();
    return this.#foldUpTo(this.size + fresh.length, fresh);
  }

  /** Throws the stored state away, so that the next catch-up folds the ledger from its first event. */
  reset(): void {
    this.#file.close();
    this.#open = withOverlay(StateFile.create(this.#options.stateFile));
    this.#tree = this.#file.tree();
    this.#flushedSize = 0;
    this.#checked = false;
  }

  /** Makes the next start fold from the first event. Until then, the open file goes on working. */
  forget(): void {
    StateFile.remove(this.#options.stateFile);
  }

  /** The file is disposable, so failing to write it costs only time at the next start. */
  flush(rowsMax?: number): void {
    if (this.#flushedSize === this.size || performance.now() < this.#flushFrom) return;
    try {
      if (this.#file.flush(this.#tree.frontier, rowsMax)) this.#flushedSize = this.size;
    } catch (error) {
      this.#options.flushFailed(error);
    }
  }

  async rememberHead(): Promise<void> {
    if (this.unremembered === 0) return;
    const { id: ledger, epoch } = ledgerFacts(this.state);
    const { head } = this;
    await this.#options.heads.write(this.#options.tenant, { ledger, epoch, ...head });
    this.#rememberedSize = head.size;
  }

  close(): void {
    this.#flushFrom = 0;
    this.flush();
    this.#open?.file.close();
    // A closed replica must not wake: the folder may be another process's by then.
    this.#closed = true;
  }

  /** Gives up the file and its caches until the state is next needed. Flush first. */
  rest(): void {
    if (this.#open === undefined) return;
    this.#open.file.close();
    this.#open = undefined;
    this.#tree = new MerkleTree(this.#tree.frontier);
  }

  wake(): OpenState {
    if (this.#open !== undefined) return this.#open;
    if (this.#closed) throw new Refused("unavailable", "this node is shutting down");
    this.#open = withOverlay(StateFile.open(this.#options.stateFile));
    const tree = this.#open.file.tree();
    // The file is disposable, and may have been deleted meanwhile.
    this.#checked &&= tree.root() === this.#tree.root();
    this.#tree = tree;
    this.#flushedSize = tree.size;
    this.#options.woke();
    return this.#open;
  }

  async #checkAgainstStore(): Promise<void> {
    const seen = this.#options.heads.read(this.#options.tenant);
    if (seen !== undefined) await assertExtends(this.#options, seen);
    if (!(await holdsHead(this.#options, this.head))) this.reset();
    const passed = seen !== undefined && this.size > seen.size && (await holdsHead(this.#options, seen));
    this.#rememberedSize = 0;
    this.#owed = passed ? undefined : seen;
    this.#settle();
  }

  #settle(): void {
    const owed = this.#owed;
    if (owed === undefined) return;
    const restored = (this.state.ledger.get(onlyRow)?.epoch ?? 0) > owed.epoch;
    if (restored || (this.size === owed.size && this.head.root === owed.root)) this.#owed = undefined;
  }

  async #foldUpTo(size: number, firstPage?: readonly StoredEvent[]): Promise<void> {
    this.overlay.discard();
    this.#storeSize = size;
    const tree = this.draftTree();
    let yieldedAt = tree.size;
    try {
      for await (const commit of verifiedCommits(this.#options, tree, size, firstPage)) {
        const events = commit.events.map(readable);
        for (const event of events) {
          if (isLongFold(event)) await foldOverTurns(this.overlay.tables, [event]);
          else applyEvent(this.overlay.tables, event);
        }
        this.#checkKeysOf(commit);
        this.advance(tree.clone(), events);
        this.#settle();
        if (this.#checked) this.#options.rivalCommitted(commit.commitTag.turn);
        if (tree.size - yieldedAt < eventsBetweenYields) continue;
        yieldedAt = tree.size;
        await yieldToIo();
      }
    } catch (error) {
      if (!(error instanceof LedgerFault && (await this.#options.keyring.masterIsRetired()))) throw error;
      throw new LedgerFault(error.position, "the master key was rotated; restart this node with the new one");
    }
  }

  #checkKeysOf({ commitTag }: VerifiedCommit): void {
    const { keys, epoch } = ledgerFacts(this.overlay.tables);
    if (commitTag.keys !== keys || commitTag.epoch !== epoch) {
      throw new LedgerFault(this.size, "the commit was tagged with retired keys, or for another epoch");
    }
  }
}

function withOverlay(file: StateFile): OpenState {
  return { file, overlay: new Overlay(file.tables) };
}

function readable({ position, body }: StoredEvent): LedgerEvent {
  try {
    return parseEvent(body);
  } catch {
    throw new LedgerFault(position, "this version cannot read the event; run the version of txco-ledger that wrote it");
  }
}
