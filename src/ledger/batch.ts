import { randomUUID } from "node:crypto";
import type { Purpose } from "../commands/authority.js";
import { type Decider, isoTime, type RefusalMemo } from "../commands/decision.js";
import { underAuthority } from "../commands/identity/refused-credentials.js";
import { currentSemantics } from "../commands/semantics.js";
import type { Actor } from "../events/fields.js";
import { assertEvent, formatVersion, type LedgerEvent, type NewEvent } from "../events/index.js";
import type { Sealed } from "../keys/sealing.js";
import { ledgerFacts } from "../projections/ledger.js";
import { applyEvent, type State } from "../projections/state.js";
import { newId } from "../system/ids.js";
import { askingForTurn, type TurnRequest, tagCommit } from "./commit-tag.js";
import { Refused } from "./errors.js";
import type { Keyring } from "./keyring.js";
import { isLongFold } from "./long-folds.js";
import { leafHash, type MerkleTree } from "./merkle.js";
import type { RefusalWindows, Window } from "./refusal-windows.js";
import type { Replica } from "./replica.js";
import type { AppendedEvent, Blob, Commit } from "./stores/store.js";

export const commitBytesMax = 512 * 1024;

/** Who is asking, in which request. */
export interface Caller {
  readonly actor: Actor;
  readonly rid: string;
  /** By default, to continue work that the actor began. */
  readonly purpose?: Purpose;
}

const continuing: Purpose = { verb: "continue" };

export interface Command<Answer = unknown> {
  readonly decide: Decider<Answer>;
  readonly caller: Caller;
  /** Each joins the commit if, and only if, one of the decision's events refers to it. */
  readonly sealed: readonly Sealed[];
}

/** The windows are for the writer to note, once it answers. */
export type Outcome = ({ readonly answer: unknown } | { readonly error: unknown }) & {
  readonly opens?: Window | undefined;
  readonly repeats?: Window | undefined;
};

/** What a batch is decided on. */
export interface BatchBasis {
  readonly replica: Replica;
  readonly tenant: string;
  readonly refusals: RefusalWindows;
  /** The state of `_system`, for every other ledger. */
  readonly system: (() => State) | undefined;
}

/** Commands decided one after another, each seeing the ones before it, to be appended as one commit. */
export class Batch {
  readonly events: LedgerEvent[] = [];
  readonly tree: MerkleTree;
  /** A long fold and what follows it, left to the writer. The batch then takes no more, and that command's answer reads no state. */
  readonly unfolded: LedgerEvent[] = [];
  readonly #replica: Replica;
  readonly #tenant: string;
  readonly #refusals: RefusalWindows;
  readonly #system: State | undefined;
  /** Those that this batch would open, so that its own repeats are counted too. They go if it is dropped. */
  readonly #windows = new Map<string, Window>();
  readonly #now: number;
  readonly #at: string;
  readonly #records: AppendedEvent[] = [];
  readonly #leaves: string[] = [];
  readonly #sealed: Blob[] = [];
  #bytes = 0;

  constructor({ replica, tenant, refusals, system }: BatchBasis, now: number) {
    this.#refusals = refusals;
    this.#system = system?.();
    this.#replica = replica;
    this.#tenant = tenant;
    this.#now = now;
    this.#at = isoTime(now);
    this.tree = replica.draftTree();
    replica.overlay.discard();
  }

  readonly #newId = (prefix: string): string => newId(prefix, this.#now);

  readonly #recentRefusal = (key: string): Window | undefined =>
    (this.#windows.size === 0 ? undefined : this.#windows.get(key)) ?? this.#refusals.find(key, this.#now);

  /** Decides a command and takes in its events. It answers undefined, and takes nothing, if they do not fit. */
  add({ decide, caller, sealed }: Command): Outcome | undefined {
    if (this.unfolded.length > 0) return undefined;
    const { tables } = this.#replica.overlay;
    let decision: ReturnType<Command["decide"]>;
    let events: LedgerEvent[];
    try {
      const context = {
        now: this.#now,
        actor: caller.actor,
        rid: caller.rid,
        newId: this.#newId,
        semantics: currentSemantics,
        recentRefusal: this.#recentRefusal,
      };
      decision = underAuthority(caller.purpose ?? continuing, decide, this.#system)(tables, context);
      events = decision.events.map((event, index) => this.#place(event, caller, index));
    } catch (error) {
      // Nothing has been folded yet, so one command's bug need not fail its neighbours.
      return { error };
    }

    const records = events.map((event) => ({ id: event.id, type: event.type, body: JSON.stringify(event) }));
    const bytes = records.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
    if (bytes > commitBytesMax)
      return { error: new Refused("too_many", "this is too much for one commit; split it up") };
    if (this.#bytes + bytes > commitBytesMax) return undefined;
    this.#take(events, records, sealed);
    this.#bytes += bytes;

    const opens = decision.remember && this.#openWindow(decision.remember, caller);
    // It came from `recentRefusal`.
    const repeats = decision.repeats as Window | undefined;
    if (decision.refusal === undefined) return { answer: decision.answer(tables), opens, repeats };
    const { code, message, approval } = decision.refusal;
    return { error: new Refused(code, message, repeats?.rid, approval), opens, repeats };
  }

  #openWindow(memo: RefusalMemo, { actor, rid }: Caller): Window | undefined {
    if (!this.#refusals.hasRoom) return undefined;
    const window = { memo, actor, rid, since: this.#now };
    this.#windows.set(memo.key, window);
    return window;
  }

  toCommit(keyring: Keyring, turn?: TurnRequest): Commit {
    const { keys, epoch } = ledgerFacts(this.#replica.overlay.tables);
    const commitTag = tagCommit(
      keyring.get(keys),
      epoch,
      { size: this.tree.size, root: this.tree.root() },
      this.#leaves,
    );
    return {
      position: this.tree.size - this.events.length,
      events: this.#records,
      commitTag: askingForTurn(commitTag, turn),
      follows: this.#replica.lastTagStart,
      sealed: this.#sealed,
    };
  }

  #place({ type, data }: NewEvent, { rid, actor }: Caller, index: number): LedgerEvent {
    const [tenant, position, at] = [this.#tenant, this.tree.size + index, this.#at];
    const event = { v: formatVersion, id: randomUUID(), tenant, position, at, type, rid, actor, data };
    assertEvent(event);
    return event;
  }

  #take(events: readonly LedgerEvent[], records: readonly AppendedEvent[], sealed: readonly Sealed[]): void {
    for (const event of events) {
      if (this.unfolded.length > 0 || isLongFold(event)) this.unfolded.push(event);
      else applyEvent(this.#replica.overlay.tables, event);
      this.events.push(event);
    }
    for (const record of records) {
      const leaf = leafHash(record.body);
      this.tree.append(leaf);
      this.#leaves.push(leaf);
      this.#records.push(record);
    }
    for (const { ref, bytes } of sealed) {
      if (records.some(({ body }) => body.includes(ref.id))) this.#sealed.push({ id: ref.id, bytes });
    }
  }
}
