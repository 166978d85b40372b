import { EventEmitter } from "node:events";
import { appending, type Decider, reply } from "../commands/decision.js";
import { createLedger } from "../commands/tenants.js";
import type { LedgerEvent, NewEvent } from "../events/index.js";
import { verifierKeyOf } from "../keys/checkpoint.js";
import type { KeySet } from "../keys/key-set.js";
import type { MasterKey } from "../keys/master-key.js";
import { originOf } from "../keys/origin.js";
import type { Sealed } from "../keys/sealing.js";
import { ledgerFacts } from "../projections/ledger.js";
import type { State } from "../projections/state.js";
import { afterArrivals } from "../system/arrivals.js";
import { newId } from "../system/ids.js";
import { Appeals, appealSchema, appealSlot } from "./appeals.js";
import type { Caller } from "./batch.js";
import type { Head } from "./commit-tag.js";
import { type LedgerFault, Refused } from "./errors.js";
import type { HeadMemory } from "./heads.js";
import type { Source } from "./history.js";
import { firstKeySet, Keyring } from "./keyring.js";
import type { Span } from "./merkle.js";
import { RefusalWindows } from "./refusal-windows.js";
import { Replica, rowsPerFlushSlice } from "./replica.js";
import { Slot } from "./slot.js";

import type { Store } from "./stores/store.js";
import { Turns } from "./turns.js";
import { Writer } from "./writer.js";

export interface LedgerOptions {
  readonly store: Store;
  readonly master: MasterKey;
  readonly tenant: string;
  readonly stateFile: string;
  readonly heads: HeadMemory;
  readonly clock: () => number;
  /** This node's id, as the actor of what it does by itself. */
  readonly node: string;
  /** Whether other nodes may be writing to the same store. */
  readonly shared?: boolean;
  /** The `_system` ledger, which says whether an admin's credential is live. It is needed wherever admins submit. */
  readonly system?: Ledger | undefined;
  /** For how long a refusal's repeats are only counted. */
  readonly refusalWindowMs?: number;
  /** Start the ledger if the store has none for this tenant. */
  readonly create?: boolean;
  /** What must be durable before a commit of this node's is, if anything. */
  readonly beforeAppend?: (() => Promise<void> | undefined) | undefined;
}

interface LedgerNews {
  /** A commit is in the state, whichever node wrote it. A ledger does not rest while anyone listens for this. */
  commit: [events: readonly LedgerEvent[]];
  /** The same, for a listener that waits for nothing. */
  folded: [events: readonly LedgerEvent[]];
  rest: [];
  wake: [];
  conflict: [];
  /** Something failed that may pass: the store, or the state file. */
  trouble: [error: unknown];
  halt: [fault: LedgerFault];
}

/** One tenant's ledger on this node. Call `sync` before trusting `state`. */
export class Ledger extends EventEmitter<LedgerNews> implements Source {
  readonly store: Store;
  readonly tenant: string;
  readonly keyring: Keyring;
  readonly refusals: RefusalWindows;
  readonly #node: string;
  readonly #shared: boolean;
  readonly #system: Ledger | undefined;
  readonly #replica: Replica;
  readonly #writer: Writer;
  #stopWatching: () => void;
  #usedAt = Number.NEGATIVE_INFINITY;
  #holders = 0;
  #fault: LedgerFault | undefined;

  static async open(options: LedgerOptions): Promise<Ledger> {
    const { store, master, tenant, heads } = options;
    const create = options.create === true && heads.read(tenant) === undefined;
    const ledger = new Ledger(options, await Keyring.open(store, master, tenant, create));
    try {
      if (create && (await store.head(tenant)) === 0) await ledger.#begin();
      return ledger;
    } catch (error) {
      await ledger.close();
      throw error;
    }
  }

  private constructor(options: LedgerOptions, keyring: Keyring) {
    super();
    const { store, tenant, stateFile, heads, clock, node, shared = false, system, refusalWindowMs = 0 } = options;
    this.setMaxListeners(0);
    this.store = store;
    this.tenant = tenant;
    this.keyring = keyring;
    this.refusals = new RefusalWindows(refusalWindowMs);
    this.#node = node;
    this.#shared = shared;
    this.#system = system;
    const source = { store, tenant, keyring };
    const trouble = (error: unknown): void => void this.emit("trouble", error);
    const committed = (events: readonly LedgerEvent[]): void => {
      this.emit("folded", events);
      this.emit("commit", events);
    };
    const woke = (): void => {
      this.#stopWatching = this.#watch();
      this.#writer.follow();
      this.emit("wake");
    };
    const turns = new Turns();
    const rivalCommitted = turns.sawCommit.bind(turns);
    this.#replica = new Replica({ ...source, stateFile, heads, committed, rivalCommitted, flushFailed: trouble, woke });
    this.#writer = new Writer({
      ...source,
      replica: this.#replica,
      refusals: this.refusals,
      system: system && (() => system.state),
      clock,
      turns: shared ? turns : undefined,
      appeals: shared ? new Appeals(new Slot(this, appealSlot, appealSchema), turns) : undefined,
      beforeAppend: options.beforeAppend ?? (() => undefined),
      conflicted: () => this.emit("conflict"),
      storeFailed: trouble,
      halted: (fault) => {
        this.#fault = fault;
        this.emit("halt", fault);
      },
    });
    this.#stopWatching = this.#watch();
  }

  /** Committed state, which may be behind other nodes. An answer must come from `submit` or `read`. */
  get state(): State {
    return this.#replica.state;
  }

  get head(): Head {
    return this.#replica.head;
  }

  get size(): number {
    return this.#replica.size;
  }

  /** False until `state` has been checked against the store. */
  get checked(): boolean {
    return this.#replica.checked;
  }

  /** How many events this node knows of and has yet to fold. */
  get lag(): number {
    return this.#replica.lag;
  }

  /** The keys that protect what is written now. */
  get keys(): KeySet {
    return this.keyring.get(ledgerFacts(this.state).keys);
  }

  /** The name under which checkpoints are signed now. */
  get origin(): string {
    return ledgerFacts(this.state).origin ?? originOf(this.tenant, this.keyring.ledger);
  }

  /** Why this ledger has stopped, if it has. */
  get fault(): LedgerFault | undefined {
    return this.#fault;
  }

  /** The root of a complete subtree of committed events, if it is large enough to be kept. */
  subtree(span: Span): string | undefined {
    return this.#replica.subtree(span);
  }

  /** The node acting by itself, in a request of its own. */
  ownCaller(): Caller {
    return { actor: { kind: "node", id: this.#node }, rid: newId("rid") };
  }

  /** Authorizes and decides a command, and resolves once its events are durable. A refusal rejects with Refused. */
  submit<Answer>(caller: Caller, decide: Decider<Answer>, sealed: readonly Sealed[] = []): Promise<Answer> {
    const command = { decide, caller, sealed };
    if (caller.actor.kind !== "node") this.noteUse();
    const system = caller.actor.kind === "admin" ? this.#system : undefined;
    // The state of `_system` may lack a revoke: another node's, or one that a rebuild has yet to fold.
    if (system === undefined || (!this.#shared && system.#replica.checked)) return this.#writer.submit(command);
    return system.sync().then(() => this.#writer.submit(command));
  }

  /** Rejects unless the caller has the authority now. */
  admit(caller: Caller): Promise<void> {
    return this.submit(caller, appending());
  }

  /** Appends events that only say what has happened already, whatever has become of the caller's authority since. */
  record({ actor, rid }: Caller, ...events: NewEvent[]): Promise<void> {
    return this.#writer.submit({
      decide: appending(...events),
      caller: { actor, rid, purpose: { verb: "record" } },
      sealed: [],
    });
  }

  /** Answers from state that is confirmed to be current. */
  read<Answer>(query: (state: State, now: number) => Answer): Promise<Answer> {
    return this.submit(this.ownCaller(), (state, { now }) => reply(query(state, now)));
  }

  /** Resolves once `state` and `head` hold everything that any node had committed when it was called. */
  sync(): Promise<void> {
    return this.read(() => undefined);
  }

  /** Throws the state away and folds it again from the first event. */
  async rebuild(): Promise<void> {
    await this.#replica.rememberHead();
    this.#writer.beforeNextBatch(() => this.#replica.reset());
    await this.sync();
  }

  /** Stops the ledger for a fault that was found outside the writer. A restart will come to the same fault. */
  halt(fault: LedgerFault): void {
    this.#writer.halt(fault);
    this.#replica.forget();
  }

  /** How many events are past the head that `heads/` remembers. */
  get unremembered(): number {
    return this.#replica.unremembered;
  }

  rememberHead(): Promise<void> {
    return this.#replica.rememberHead();
  }

  /** How many events a start would have to fold again. */
  get unflushed(): number {
    return this.#replica.unflushed;
  }

  flushState(): void {
    this.#replica.flush(rowsPerFlushSlice);
  }

  /** A caller wanted this ledger, as opposed to the node's own work. */
  noteUse(): void {
    this.#usedAt = performance.now();
  }

  /** Resting closes the tables of `state`, so it waits for work that may keep them across an await. */
  async awakeFor<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    this.#holders++;
    try {
      return await work();
    } finally {
      this.#holders--;
    }
  }

  get unusedMs(): number {
    return performance.now() - this.#usedAt;
  }

  /** Writes down what is only in memory. */
  async settle(): Promise<void> {
    this.#replica.flush();
    await this.#replica.rememberHead();
    // The writer's loop ends a moment after its last answer.
    await afterArrivals();
  }

  /** Whether nothing is in flight, nothing is only in memory, and nobody waits for a commit. */
  get mayRest(): boolean {
    const { checked, unflushed, unremembered } = this.#replica;
    const wanted = this.#holders + this.listenerCount("commit") > 0;
    return checked && unflushed + unremembered === 0 && this.#writer.idle && !wanted;
  }

  /** Closes the state file and stops following other nodes. Whoever next needs the state wakes it, with no call of their own. */
  rest(): void {
    this.#stopWatching();
    this.#replica.rest();
    this.emit("rest");
  }

  wake(): void {
    this.#replica.wake();
  }

  async close(): Promise<void> {
    this.#stopWatching();
    await this.#writer.stop(new Refused("unavailable", "this node is shutting down"));
    await this.#replica.rememberHead().catch((error: unknown) => this.emit("trouble", error));
    this.#replica.close();
  }

  #watch(): () => void {
    return this.store.watch(this.tenant, () => this.#writer.follow());
  }

  #begin(): Promise<void> {
    const keys = this.keyring.get(firstKeySet);
    const data = {
      ledger: keys.ledger,
      keys: keys.id,
      checkpoint_key: verifierKeyOf(originOf(this.tenant, keys.ledger), keys),
    };
    return this.submit(this.ownCaller(), createLedger(data));
  }
}
