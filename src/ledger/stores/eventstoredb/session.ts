import { setMaxListeners } from "node:events";
import { EventStoreDBClient, type SingleNodeOptions } from "@eventstore/db-client";
import type { Settings } from "./settings.js";

let sessionsMade = 0;

/** A client that can be ended. The package's `dispose` keeps the channel open, and makes a read look complete. */
export class Session extends EventStoreDBClient {
  readonly #ended = new AbortController();
  #channel: Promise<{ close(): void }> | undefined;

  constructor({ seeds, options, channel }: Settings) {
    const { connectionName, maxDiscoverAttempts, discoveryInterval, gossipTimeout, keepAliveInterval } = options;
    // gRPC shares a connection, dead or backing off, between channels whose options are equal.
    const keepAliveTimeout = options.keepAliveTimeout + (sessionsMade++ % 1000);
    const tuning = { connectionName, maxDiscoverAttempts, discoveryInterval, gossipTimeout, keepAliveInterval };
    // The constructor has an overload for each kind of seed, and none for their union.
    super({ ...seeds, ...tuning, keepAliveTimeout } as SingleNodeOptions, channel);
    setMaxListeners(0, this.#ended.signal);
    const getChannel = this.getChannel;
    this.getChannel = (): ReturnType<typeof getChannel> => {
      const opening = getChannel();
      this.#channel = opening;
      return opening;
    };
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Calls that are under way run on; the connection closes after them. */
  end(): void {
    this.#ended.abort();
    this.#channel?.then((channel): void => channel.close(), ignore);
  }
}

export function ignore(): void {}
