import { hash } from "node:crypto";
import type { FeedFormat } from "../../events/feeds.js";
import type { Feed } from "../../projections/feeds.js";
import { endOf, type Progress } from "./progress.js";
import type { Message } from "./receiver.js";

const batchEventsMax = 1000;
/** About as many as fit one message. */
const slackEventsMax = 20;

export interface BatchAsked {
  readonly format: FeedFormat;
  readonly types: readonly string[] | undefined;
  readonly from: number;
  readonly end: number;
  readonly eventsMax: number;
}

export interface Batch extends Omit<Message, "id"> {
  /** Where the next batch starts. */
  readonly next: number;
  readonly events: number;
}

/** Gets one feed's batches from the audit's thread, which makes the next while this one is being sent. */
export class Batches {
  readonly #make: (asked: BatchAsked) => Promise<Batch>;
  #ahead: { readonly key: string; readonly batch: Promise<Batch> } | undefined;

  constructor(make: (asked: BatchAsked) => Promise<Batch>) {
    this.#make = make;
  }

  /** The same events have the same id, until the feed is changed or rewound: a receiver may skip an id that it knows. */
  async next(feed: Feed, progress: Progress, size: number): Promise<Batch & Message> {
    const { format, types } = feed.settings;
    const { position, sendingTo, eventsMax = format === "slack" ? slackEventsMax : batchEventsMax } = progress;
    const end = endOf(feed, size);
    const keyOf = (from: number): string => [feed.id, feed.revision, progress.rewound.epoch, from].join();
    const make = (from: number, to: number): Promise<Batch> => this.#make({ format, types, from, end: to, eventsMax });

    const ahead = this.#ahead?.key === keyOf(position) ? this.#ahead.batch : undefined;
    this.#ahead = undefined;
    const batch = await (ahead ?? make(position, Math.min(sendingTo ?? end, end)));
    if (batch.next < end && progress.failure === undefined) {
      this.#ahead = { key: keyOf(batch.next), batch: make(batch.next, end) };
      // Whoever takes it hears of its failure, and nobody may.
      this.#ahead.batch.catch(() => undefined);
    }
    return { ...batch, id: `msg_${hash("sha256", `${keyOf(position)},${batch.next}`).slice(0, 32)}` };
  }
}
