import { setTimeout as sleep } from "node:timers/promises";
import type { RecordedEvent, ResolvedEvent } from "@eventstore/db-client";
import { reconnectMs } from "../limits.js";
import { ignore } from "../remote.js";
import type { Settings } from "./settings.js";
import { Streams, streamsPerConnectionMax } from "./streams.js";

/** Called with each new event, and with none when events may have been missed. */
type Notice = (event?: RecordedEvent) => void;

interface Connection {
  readonly streams: Streams;
  readonly subscribers: Set<AbortController>;
}

/**
 * A subscription holds one of a connection's few streams for good, so subscriptions have connections of their own,
 * as many as they need. One subscription to `$all` would do, but only administrators may read that.
 */
export class Subscriptions {
  readonly #settings: Settings;
  readonly #connections: Connection[] = [];

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Subscribes to a stream's end, and again after every error or close, until the answer is called. */
  follow(stream: string, notice: Notice): () => void {
    const { streams, subscribers } = this.#connectionWithRoom();
    const subscriber = new AbortController();
    subscribers.add(subscriber);
    void keepSubscribed(streams, stream, notice, subscriber.signal);
    return (): void => {
      subscriber.abort();
      subscribers.delete(subscriber);
    };
  }

  close(): void {
    for (const { streams, subscribers } of this.#connections) {
      for (const subscriber of subscribers) subscriber.abort();
      streams.close();
    }
  }

  #connectionWithRoom(): Connection {
    const found = this.#connections.find(({ subscribers }): boolean => subscribers.size < streamsPerConnectionMax);
    if (found !== undefined) return found;
    const added = { streams: new Streams(this.#settings, true), subscribers: new Set<AbortController>() };
    this.#connections.push(added);
    return added;
  }
}

async function keepSubscribed(streams: Streams, stream: string, notice: Notice, stopped: AbortSignal): Promise<void> {
  while (!stopped.aborted) {
    // Reads and writes report an outage; a hint only has to come back after it.
    await subscribe(streams, stream, notice, stopped).catch(ignore);
    await sleep(reconnectMs, undefined, { ref: false });
  }
}

async function subscribe(streams: Streams, stream: string, notice: Notice, stopped: AbortSignal): Promise<void> {
  const { session } = streams;
  const subscription = session.subscribeToStream(stream, { ...streams.callOptions, fromRevision: "end" });
  let leave = ignore;
  try {
    await new Promise<void>((resolve, reject): void => {
      leave = (): void => resolve();
      stopped.addEventListener("abort", leave);
      session.ended.addEventListener("abort", leave);
      subscription.on("error", reject).on("end", leave);
      subscription.on("confirmation", (): unknown => stopped.aborted || notice());
      subscription.on("data", ({ event }: ResolvedEvent): unknown => stopped.aborted || notice(event));
    });
  } catch (error) {
    streams.recover(session, error);
  } finally {
    stopped.removeEventListener("abort", leave);
    session.ended.removeEventListener("abort", leave);
    subscription.unsubscribe().catch(ignore);
  }
}
