import { Counter, type Registry } from "prom-client";
import type { Feed } from "../../projections/feeds.js";
import { rows } from "../../projections/table.js";
import { addGauge } from "../../runtime/metrics.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import type { Batch, BatchAsked } from "./batches.js";
import type { Failure } from "./progress.js";
import { Sender, type SenderNeeds } from "./sender.js";

export interface FeedNeeds extends Omit<SenderNeeds, "batchOf" | "delivered" | "failed"> {
  readonly batchOf: (tenant: Tenant, asked: BatchAsked & { readonly consoleUrl: string }) => Promise<Batch>;
  /** The position of the first event at or after a time, as users write one. */
  readonly positionFrom: (tenant: Tenant, from: string) => Promise<number>;
  readonly tenants: () => readonly Tenant[];
  readonly registry: Registry;
}

interface Sending {
  readonly feed: Feed;
  readonly sender: Sender;
}

/** Every feed of every tenant on this node. Each is sent by itself, so that one that is slow holds up no other. */
export class Feeds {
  /** Where people reach the admin listener. The server sets it before any reactor runs. */
  consoleUrl = "";
  readonly positionFrom: FeedNeeds["positionFrom"];
  readonly #tenants: FeedNeeds["tenants"];
  readonly #senderNeeds: SenderNeeds;
  readonly #running = new Set<Promise<void>>();
  /** Each tenant's feeds, as they were when its ledger had this size. */
  readonly #known = perTenant(() => ({ size: 0, sending: [] as Sending[] }));

  /** It only starts the feeds that are due. They have their own back-off, and `ended` waits for them. */
  readonly reactor: Reactor = {
    name: "feeds",
    scope: "node",
    backlog: (tenant) => this.#due(tenant).length,
    nextJobAt: (tenant, now) =>
      this.#of(tenant).every(({ feed, sender }) => sender.isFinished(feed)) ? Number.POSITIVE_INFINITY : now,
    work: async (tenant) => {
      for (const { sender } of this.#due(tenant)) {
        const running = sender.start().finally(() => this.#running.delete(running));
        this.#running.add(running);
      }
    },
  };

  constructor({ batchOf, positionFrom, tenants, registry, ...needs }: FeedNeeds) {
    this.positionFrom = positionFrom;
    this.#tenants = tenants;
    const counter = (name: string, help: string): Counter => new Counter({ name, help, registers: [registry] });
    const events = counter("txco_feed_events_total", "Events that this node has delivered to feeds' receivers");
    const failures = counter("txco_feed_failures_total", "Failed attempts to deliver to a feed's receiver");
    this.#senderNeeds = {
      ...needs,
      batchOf: (tenant, asked) => batchOf(tenant, { ...asked, consoleUrl: this.consoleUrl }),
      delivered: (count) => events.inc(count),
      failed: () => failures.inc(),
    };
    this.#gauge(registry, "txco_feed_lag_events", "Events that feeds have yet to pass", ({ feed, sender }) =>
      sender.lag(feed),
    );
    this.#gauge(registry, "txco_feeds_failing", "Feeds whose last attempt failed", ({ feed, sender }) =>
      Number(sender.failure(feed) !== undefined),
    );
  }

  /** A failure on this node that the feed's slot does not hold. */
  unsavedFailure(tenant: Tenant, name: string): Failure | undefined {
    return this.#of(tenant).find(({ feed }) => feed.name === name)?.sender.unsavedFailure;
  }

  /** Once the node is stopping, this resolves when each feed has saved how far it got. */
  async ended(): Promise<void> {
    await Promise.all(this.#running);
  }

  #due(tenant: Tenant): Sending[] {
    return this.#senderNeeds.stopping.aborted ? [] : this.#of(tenant).filter(({ feed, sender }) => sender.isDue(feed));
  }

  #of(tenant: Tenant): Sending[] {
    const [known, { size, state }] = [this.#known(tenant), tenant.ledger];
    if (known.size === size) return known.sending;
    const senderOf = ({ name }: Feed): Sender =>
      known.sending.find(({ feed }) => feed.name === name)?.sender ?? new Sender(tenant, name, this.#senderNeeds);
    return Object.assign(known, { size, sending: rows(state.feeds).map((feed) => ({ feed, sender: senderOf(feed) })) })
      .sending;
  }

  #gauge(registry: Registry, name: string, help: string, countOf: (sending: Sending) => number): void {
    const all = (): Sending[] => this.#tenants().flatMap((tenant) => (tenant.ledger.fault ? [] : this.#of(tenant)));
    addGauge(registry, name, help, () => all().reduce((sum, each) => sum + countOf(each), 0));
  }
}
