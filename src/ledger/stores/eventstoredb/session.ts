import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { EventStoreDBClient, type SingleNodeOptions } from "@eventstore/db-client";
import { ignore } from "../remote.js";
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
    // An append that starts on a channel just closed, or a search for the leader that fails while an error is being
    // handled, is an unhandled rejection inside the client. So channels close only between turns of the event loop.
    const handleError = this.handleError;
    this.handleError = async (...failure: Parameters<typeof handleError>): Promise<void> => {
      await nextTurn();
      await handleError(...failure).catch(ignore);
    };
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Calls that are under way run on; the connection closes after them. */
  end(): void {
    this.#ended.abort();
    this.#channel?.then((channel): unknown => setImmediate((): void => channel.close()), ignore);
  }
}
