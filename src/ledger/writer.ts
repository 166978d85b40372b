import { setImmediate as nextTurn } from "node:timers/promises";
import { isRevocation } from "../commands/authority.js";
import { afterArrivals } from "../system/arrivals.js";
import type { Appeals } from "./appeals.js";
import { Batch, type BatchBasis, type Command, type Outcome } from "./batch.js";
import { LedgerFault, Refused } from "./errors.js";
import type { Source } from "./history.js";
import { foldOverTurns } from "./long-folds.js";
import { type Commit, StoreError } from "./stores/store.js";
import type { Turns } from "./turns.js";

export const queuedCommandsMax = 10_000;
/** Also bounds a batch of commands that append nothing. */
const commandsPerBatchMax = 1000;
const conflictWaitMsMax = 10_000;
/** A node that keeps losing tries with less, since the quicker batch wins. */
const conflictsBeforeHalving = 2;
const commandsPerBatchMin = 8;
const conflictsBeforeAppeal = 2;
/** Below this many commands, a batch is not worth dividing, nor its answers worth putting off. */
const overlappedCommandsMin = 24;

interface Waiting extends Command {
  readonly resolve: (answer: unknown) => void;
  readonly reject: (error: unknown) => void;
  /** Whether the replica has reached the store's head since this command arrived. */
  current: boolean;
}

export interface WriterOptions extends Source, BatchBasis {
  readonly clock: () => number;
  /** Undefined when no other node can write to the store. */
  readonly turns: Turns | undefined;
  readonly appeals: Appeals | undefined;
  /** What must be durable before a commit is, if anything. */
  readonly beforeAppend: () => Promise<void> | undefined;
  readonly conflicted: () => void;
  readonly storeFailed: (error: StoreError) => void;
  readonly halted: (fault: LedgerFault) => void;
}

/** The one loop that decides a tenant's commands on this node. Nobody is answered before the commit is durable. */
export class Writer {
  readonly #options: WriterOptions;
  #queue: Waiting[] = [];
  /** These join the queue at its front, between two batches. */
  #revocations: Waiting[] = [];
  #chores: (() => void)[] = [];
  #draining: Promise<void> | undefined;
  /** A commit that may or may not be in the store. Nothing else is decided until its position is occupied. */
  #unresolved: Commit | undefined;
  /** The store may have changed in a way that the replica has not seen. */
  #mustFollow = false;
  #hinted = false;
  /** The next batch is to reach the store before the last one's answers go out, so that they overlap its commit. */
  #overlapping = false;
  #lastAppendMs = 0;
  #stopped: Refused | undefined;
  #halted = false;

  constructor(options: WriterOptions) {
    this.#options = options;
  }

  submit<Answer>({ decide, caller, sealed }: Command<Answer>): Promise<Answer> {
    if (this.#stopped !== undefined) return Promise.reject(this.#stopped);
    const line = isRevocation(caller.purpose) ? this.#revocations : this.#queue;
    if (line.length >= queuedCommandsMax) {
      return Promise.reject(new Refused("unavailable", "this node is overloaded; try again shortly"));
    }
    return new Promise((resolve, reject) => {
      line.push({ decide, caller, sealed, resolve: resolve as Waiting["resolve"], reject, current: false });
      if (line === this.#revocations) this.#options.turns?.wake();
      this.#draining ??= this.#drain();
    });
  }

  get idle(): boolean {
    return this.#draining === undefined && this.#unresolved === undefined;
  }

  /** Folds what another node may have appended, without waiting for a command to need it. */
  follow(): void {
    if (this.#stopped !== undefined) return;
    this.#hinted = true;
    this.#mustFollow = true;
    this.#options.turns?.wake();
    this.#draining ??= this.#drain();
  }

  /** Runs `chore` before the next batch, when nothing is in flight. */
  beforeNextBatch(chore: () => void): void {
    this.#chores.push(chore);
  }

  /** Refuses new commands, and resolves once those that were taken are answered. */
  async stop(reason: Refused): Promise<void> {
    this.#stopped ??= reason;
    await this.#draining;
  }

  halt(fault: LedgerFault): void {
    const { tenant, halted } = this.#options;
    this.#stopped = new Refused("disabled", `the ledger ${tenant} is stopped, ${fault.message}`);
    this.#halted = true;
    this.#rejectAll(this.#stopped);
    halted(fault);
  }

  async #drain(): Promise<void> {
    while (this.#queue.length + this.#revocations.length > 0 || (this.#hinted && this.#stopped === undefined)) {
      // Every request that has already arrived joins this commit.
      if (!this.#overlapping) await afterArrivals();
      this.#overlapping = false;
      this.#hinted = false;
      try {
        await this.#commitNextBatch();
      } catch (error) {
        this.#fail(error);
      }
    }
    this.#overlapping = false;
    this.#draining = undefined;
  }

  async #commitNextBatch(): Promise<void> {
    const { replica, clock, keyring, turns, appeals } = this.#options;
    if (this.#unresolved !== undefined) await this.#resolve(this.#unresolved);
    for (const chore of this.#chores.splice(0)) chore();
    replica.wake();
    if (!replica.checked) await this.#catchUp();

    const started = performance.now();
    let commandsMax = commandsPerBatchMax;
    for (let conflicts = 0; ; ) {
      if (this.#mustFollow) {
        this.#mustFollow = false;
        await replica.follow();
      }
      this.#takeRevocations();
      if (this.#queue.length === 0) return;
      const urgent = isRevocation(this.#queue[0]?.caller.purpose);
      if (turns?.isOurs === false && !urgent) {
        if (!this.#mustFollow) await turns.wait();
        continue;
      }

      const decidedAt = performance.now();
      const batch = new Batch(this.#options, clock());
      const outcomes = this.#decide(batch, commandsMax);
      if (batch.unfolded.length > 0) await foldOverTurns(replica.overlay.tables, batch.unfolded);
      if (batch.events.length === 0) {
        const standing = await this.#countCurrent(outcomes.length);
        if (standing > 0) return this.#answer(outcomes.slice(0, standing));
      } else if (await this.#append(batch.toCommit(keyring, turns?.request))) {
        replica.advance(batch.tree, batch.events);
        turns?.won(decidedAt);
        appeals?.look();
        this.#overlapping = turns === undefined && outcomes.length >= overlappedCommandsMin;
        if (this.#overlapping) await nextTurn();
        return this.#answer(outcomes);
      } else {
        this.#options.conflicted();
        this.#mustFollow = true;
        turns?.lost(decidedAt);
        conflicts += 1;
        const losingMs = performance.now() - started;
        if (turns && (urgent || conflicts >= conflictsBeforeAppeal)) appeals?.send(turns.appeal(urgent, losingMs));
        if (conflicts >= conflictsBeforeHalving) commandsMax = Math.max(outcomes.length >> 1, commandsPerBatchMin);
        if (losingMs > conflictWaitMsMax) {
          throw new Refused("unavailable", "other nodes kept writing first; try again shortly");
        }
      }
    }
  }

  #takeRevocations(): void {
    if (this.#revocations.length === 0) return;
    const others = this.#queue.findIndex(({ caller }) => !isRevocation(caller.purpose));
    this.#queue.splice(others < 0 ? this.#queue.length : others, 0, ...this.#revocations.splice(0));
  }

  /** Commands stay in the queue until they are answered, so a conflict decides them again in the same order. */
  #decide(batch: Batch, commandsMax: number): Outcome[] {
    const outcomes: Outcome[] = [];
    // Callers who all share one batch all wait together, with this thread idle. That pays only if commits are slow.
    const until = this.#options.turns ? Number.POSITIVE_INFINITY : performance.now() + this.#lastAppendMs / 2;
    for (const command of this.#queue) {
      if (outcomes.length >= overlappedCommandsMin && performance.now() > until) break;
      const outcome = outcomes.length < commandsMax ? batch.add(command) : undefined;
      if (outcome === undefined) break;
      outcomes.push(outcome);
    }
    return outcomes;
  }

  /**
   * How many commands of a batch that appends nothing were decided on a head that is no older than they are.
   * Those need not wait for the later ones, or a stream of readers would never be answered while another node writes.
   */
  async #countCurrent(decided: number): Promise<number> {
    const stale = this.#queue.slice(0, decided).findIndex((command) => !command.current);
    const current = stale < 0 ? decided : stale;
    return current > 0 || (await this.#catchUp()) ? current : decided;
  }

  async #catchUp(): Promise<boolean> {
    const waiting = this.#queue.slice();
    const advanced = await this.#options.replica.catchUp();
    for (const command of waiting) command.current = true;
    return advanced;
  }

  async #append(commit: Commit): Promise<boolean> {
    const first = this.#options.beforeAppend();
    if (first !== undefined) await first;
    // The batch's callers were refused while it waited.
    if (this.#halted) throw this.#stopped;
    try {
      const sentAt = performance.now();
      const outcome = await this.#options.store.append(this.#options.tenant, commit);
      this.#lastAppendMs = performance.now() - sentAt;
      return outcome === "appended";
    } catch (error) {
      if (error instanceof StoreError && error.outcome === "rejected") throw error;
      this.#unresolved = commit;
      return this.#resolve(commit);
    }
  }

  /** Sends the same bytes again, which occupies their position one way or the other, and answers whose they are. */
  async #resolve(commit: Commit): Promise<boolean> {
    const { store, tenant } = this.#options;
    const ours =
      (await store.append(tenant, commit)) === "appended" ||
      (await store.read(tenant, commit.position, 1))[0]?.body === commit.events[0]?.body;
    this.#unresolved = undefined;
    return ours;
  }

  #answer(outcomes: readonly Outcome[]): void {
    this.#queue.splice(0, outcomes.length).forEach((command, index) => {
      const outcome = outcomes[index] as Outcome;
      if (outcome.opens !== undefined) this.#options.refusals.open(outcome.opens);
      if (outcome.repeats !== undefined) this.#options.refusals.countRepeat(outcome.repeats);
      if ("answer" in outcome) command.resolve(outcome.answer);
      else command.reject(outcome.error);
    });
  }

  #fail(error: unknown): void {
    if (error instanceof LedgerFault) {
      this.halt(error);
    } else if (error instanceof StoreError) {
      // A store that comes back may be a standby that lacks the last commits.
      this.#mustFollow = true;
      this.#options.storeFailed(error);
      this.#rejectAll(new Refused("store", `the store is unavailable: ${error.message}`));
    } else {
      this.#rejectAll(error);
    }
  }

  #rejectAll(error: unknown): void {
    for (const command of [...this.#revocations.splice(0), ...this.#queue.splice(0)]) command.reject(error);
  }
}
