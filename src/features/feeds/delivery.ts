import { setTimeout as sleep } from "node:timers/promises";
import type { Decider } from "../../commands/decision.js";
import {
  endFeed,
  hasOperatorsLimits,
  recordFeedSecrets,
  recordRecovery,
  secretsOfFeed,
  termsOfFeed,
} from "../../commands/feeds.js";
import type { Feed } from "../../projections/feeds.js";
import type { Egress } from "../../runtime/egress.js";
import type { Tenant } from "../../runtime/tenant.js";
import { type Batch, type BatchAsked, Batches } from "./batches.js";
import { unlock } from "./credentials.js";
import type { Cursor } from "./cursor.js";
import { endOf, type Progress } from "./progress.js";
import { DeliveryFailure, type Message, Receiver } from "./receiver.js";

/** At the head, a feed lets events gather for this long, so that a busy ledger makes few requests. */
const gatherMs = 200;
/** It stays this many times longer, so that a steady trickle keeps its claim and its connection. */
const idleWaitsMax = 10;
/** Slack takes one message a second. */
const slackPaceMs = 1000;

export interface DeliveryNeeds {
  readonly batchOf: (tenant: Tenant, asked: BatchAsked) => Promise<Batch>;
  readonly egress: Egress;
  readonly delivered: (events: number) => void;
}

/** One stretch of sending a feed's events in order. It ends when the ledger is quiet, and throws at the first failure. */
export class Delivery {
  readonly #tenant: Tenant;
  readonly #cursor: Cursor;
  readonly #needs: DeliveryNeeds;
  readonly #stop: AbortSignal;
  readonly #receiver = new Receiver();
  readonly #batches: Batches;
  /** Those of the last attempt. */
  terms: string | undefined;

  constructor(tenant: Tenant, cursor: Cursor, needs: DeliveryNeeds, stop: AbortSignal) {
    this.#tenant = tenant;
    this.#cursor = cursor;
    this.#needs = needs;
    this.#stop = stop;
    this.#batches = new Batches((asked) => needs.batchOf(tenant, asked));
  }

  async run(name: string): Promise<void> {
    const { ledger } = this.#tenant;
    try {
      for (let idleWaits = 0; idleWaits < idleWaitsMax; ) {
        this.#stop.throwIfAborted();
        const feed = ledger.state.feeds.get(name);
        if (feed === undefined) return;
        const progress = this.#cursor.of(feed);
        if (progress.position < endOf(feed, ledger.size)) {
          await this.#sendNext(feed, progress);
          idleWaits = 0;
          continue;
        }
        // With nothing left to send, a failure can only have been the store's, after the last answer.
        if (progress.failure !== undefined) this.#cursor.set({ ...progress, failure: undefined });
        await this.#cursor.save();
        if (feed.stalled) await this.#submit(recordRecovery(feed));
        if (feed.removed !== undefined) return await this.#submit(endFeed(feed));
        await this.#wait(gatherMs);
        idleWaits += 1;
      }
    } finally {
      this.#receiver.close();
    }
  }

  async #sendNext(feed: Feed, progress: Progress): Promise<void> {
    const { ledger, clock } = this.#tenant;
    const { size } = ledger;
    const batch = await this.#batches.next(feed, progress, size);
    if (batch.events > 0 && !(await this.#send(feed, progress, batch))) return;
    const deliveredAt = batch.events > 0 ? clock() : progress.deliveredAt;
    this.#cursor.set({ ...progress, position: batch.next, sendingTo: undefined, failure: undefined, deliveredAt });
    this.#needs.delivered(batch.events);
    // After a change of `types`, the batch that failed may be empty while later events still wait.
    const isThrough = batch.events > 0 || batch.next === endOf(feed, size);
    if (feed.stalled && isThrough) await this.#submit(recordRecovery(feed));
    const isPaced = feed.settings.format === "slack" && batch.events > 0;
    // Nothing else would save the position of a feed whose types are rare, on a ledger that is never quiet.
    if (isPaced || batch.events === 0) await this.#cursor.save();
    if (isPaced || batch.next === size) await this.#wait(isPaced ? slackPaceMs : gatherMs);
  }

  /** False if the batch is to be made again. */
  async #send(feed: Feed, progress: Progress, batch: Batch & Message): Promise<boolean> {
    const { ledger, clock } = this.#tenant;
    const { state } = ledger;
    const terms = termsOfFeed(state, feed);
    this.terms = terms;
    const dialling = { ca: feed.settings.ca, egress: hasOperatorsLimits(state, feed) ? this.#needs.egress : undefined };
    const { destination, used } = await unlock(this.#tenant, feed, secretsOfFeed(state, feed, clock()));
    this.#cursor.set({ ...progress, sendingTo: batch.next });
    await this.#cursor.save();
    if (!(await this.#submit(recordFeedSecrets(feed.name, terms, used)))) return false;
    try {
      await this.#receiver.post(destination, batch, dialling, clock(), this.#stop);
      return true;
    } catch (error) {
      if (!(error instanceof DeliveryFailure && error.status === 413 && batch.events > 1)) throw error;
      this.#cursor.set({ ...progress, sendingTo: undefined, eventsMax: Math.ceil(batch.events / 2) });
      return false;
    }
  }

  #submit<Answer>(decide: Decider<Answer>): Promise<Answer> {
    const { ledger } = this.#tenant;
    return ledger.submit(ledger.ownCaller(), decide);
  }

  #wait(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.#stop });
  }
}
