import type { Logger } from "pino";
import { recordStall, termsOfFeed } from "../../commands/feeds.js";
import { feedErrorCharsMax } from "../../events/feeds.js";
import type { Feed } from "../../projections/feeds.js";
import { asRefused } from "../../runtime/op.js";
import type { Tenant } from "../../runtime/tenant.js";
import { Cursor, Overtaken } from "./cursor.js";
import { Delivery, type DeliveryNeeds } from "./delivery.js";
import { endOf, type Failure } from "./progress.js";
import { DeliveryFailure } from "./receiver.js";

const claimLifeMs = 5000;
/** How often a node looks at a feed that another is sending. */
const rivalPollMs = 1000;
const retryMsMin = 1000;
const retryMsMax = 30_000;
const retryAfterMsMax = 3_600_000;
const stalledAfterMs = 15 * 60_000;

export interface SenderNeeds extends DeliveryNeeds {
  /** Whether other nodes may be sending the same feeds. */
  readonly shared: boolean;
  readonly failed: () => void;
  readonly log: Logger;
  readonly stopping: AbortSignal;
}

/** Decides when this node sends one feed, and what follows a failure. */
export class Sender {
  readonly #tenant: Tenant;
  readonly #name: string;
  readonly #needs: SenderNeeds;
  readonly #cursor: Cursor;
  /** The last failure, if the slot could not be told of it. */
  #unsaved: Failure | undefined;
  #looksAgainAt = 0;
  #running = false;

  constructor(tenant: Tenant, name: string, needs: SenderNeeds) {
    this.#tenant = tenant;
    this.#name = name;
    this.#needs = needs;
    this.#cursor = new Cursor(tenant, name);
  }

  get unsavedFailure(): Failure | undefined {
    return this.#unsaved;
  }

  /** As this node last saw it. */
  lag(feed: Feed): number {
    return Math.max(0, endOf(feed, this.#tenant.ledger.size) - this.#cursor.of(feed).position);
  }

  failure(feed: Feed): Failure | undefined {
    return this.#unsaved ?? this.#cursor.of(feed).failure;
  }

  isDue(feed: Feed): boolean {
    if (this.#running || performance.now() < this.#looksAgainAt) return false;
    return this.#hasWork(feed) && !this.#isWaiting(feed);
  }

  /** Whether all has been sent. A disabled feed is not finished: its tenant stays open, and so in the metrics. */
  isFinished(feed: Feed): boolean {
    return !this.#running && !this.#hasWork(feed);
  }

  start(): Promise<void> {
    this.#running = true;
    return this.#run()
      .catch((error: unknown) => this.#fail(error))
      .finally(() => {
        this.#running = false;
      });
  }

  get #feed(): Feed | undefined {
    return this.#tenant.ledger.state.feeds.get(this.#name);
  }

  /** A feed that has sent everything may still have to record that, and an idle ledger would never prompt it. */
  #hasWork(feed: Feed): boolean {
    const isUnrecorded = !this.#cursor.isSaved || feed.stalled === true || this.failure(feed) !== undefined;
    return this.lag(feed) > 0 || feed.removed !== undefined || isUnrecorded;
  }

  #isWaiting(feed: Feed): boolean {
    const failure = this.failure(feed);
    if (failure?.terms !== termsOfFeed(this.#tenant.ledger.state, feed)) return false;
    // A longer wait than any that is ever set came from a clock that was wrong.
    const waitMs = (failure.retryAt ?? 0) - this.#tenant.clock();
    return failure.retryAt === undefined || (waitMs > 0 && waitMs <= retryAfterMsMax);
  }

  async #run(): Promise<void> {
    const { shared, stopping } = this.#needs;
    if (!shared) return this.#deliver(stopping);
    const claim = this.#tenant.slots.claim(`feed/${this.#name}`, claimLifeMs);
    if (await claim.during((lost) => this.#deliver(lost), stopping)) return;
    this.#looksAgainAt = performance.now() + rivalPollMs;
    await this.#cursor.load();
    this.#unsaved = undefined;
  }

  async #deliver(stop: AbortSignal): Promise<void> {
    await this.#cursor.load();
    const feed = this.#feed;
    if (feed === undefined || this.#isWaiting(feed)) return;
    const delivered = (events: number): void => {
      this.#unsaved = undefined;
      this.#needs.delivered(events);
    };
    const delivery = new Delivery(this.#tenant, this.#cursor, { ...this.#needs, delivered }, stop);
    try {
      await delivery.run(this.#name);
      this.#unsaved = undefined;
    } catch (error) {
      // The failure is saved while this node still has the claim. What cannot be saved is only sent again.
      await (stop.aborted ? this.#cursor.save().catch(() => undefined) : this.#fail(error, delivery));
    }
  }

  async #fail(error: unknown, delivery?: Delivery): Promise<void> {
    const { ledger } = this.#tenant;
    const { log, failed, stopping } = this.#needs;
    try {
      const feed = this.#feed;
      if (feed === undefined || stopping.aborted || error instanceof Overtaken) return;
      const failure = this.#failureOf(feed, error, delivery?.terms ?? termsOfFeed(ledger.state, feed));
      // A 410 stops the feed only once it is on record. Otherwise the audit would never show the stall.
      this.#unsaved = { ...failure, retryAt: failure.retryAt ?? failure.at + retryMsMax };
      failed();
      const bug = error instanceof DeliveryFailure || asRefused(error) ? undefined : error;
      log.warn(
        { tenant: ledger.tenant, feed: feed.name, cause: failure.message, err: bug },
        "a feed failed to deliver",
      );
      const progress = this.#cursor.of(feed);
      if (!feed.stalled && (failure.retryAt === undefined || failure.at - failure.since >= stalledAfterMs)) {
        await ledger.submit(ledger.ownCaller(), recordStall(feed, progress.position, failure.message));
      }
      if (delivery === undefined) return;
      this.#cursor.set({ ...progress, failure });
      await this.#cursor.save();
      this.#unsaved = undefined;
    } catch (err) {
      log.debug({ tenant: ledger.tenant, feed: this.#name, err }, "a feed's failure was not saved");
    }
  }

  #failureOf(feed: Feed, error: unknown, terms: string): Failure {
    const now = this.#tenant.clock();
    const { since = now, attempts = 0 } = this.failure(feed) ?? {};
    const refused = error instanceof DeliveryFailure ? error : undefined;
    const message = (refused ?? asRefused(error))?.message ?? "it failed unexpectedly; see the node's log";
    const backOffMs = Math.min(retryMsMin * 2 ** attempts, retryMsMax);
    const waitMs = Math.max(backOffMs, Math.min(refused?.retryAfterMs ?? 0, retryAfterMsMax));
    return {
      message: message.slice(0, feedErrorCharsMax),
      since,
      at: now,
      attempts: attempts + 1,
      terms,
      retryAt: refused?.status === 410 ? undefined : now + waitMs,
    };
  }
}
