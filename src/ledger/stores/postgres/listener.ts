import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { reconnectMs } from "../limits.js";
import { bounded } from "../remote.js";
import type { Connections } from "./connections.js";

export const channel = "txco_events";
const heartbeatMs = 5000;

interface Watcher {
  readonly tenant: string;
  readonly changed: () => void;
}

/** One LISTEN connection for all of a store's watchers, made again whenever it is lost. */
export class Listener {
  readonly #connections: Connections;
  readonly #sender = randomUUID();
  readonly #watchers = new Set<Watcher>();
  #running: AbortController | undefined;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  /** What an append announces. It names its sender, so that a store is not woken by its own commits. */
  payload(tenant: string): string {
    return `${this.#sender} ${tenant}`;
  }

  watch(tenant: string, changed: () => void): () => void {
    const watcher = { tenant, changed };
    this.#watchers.add(watcher);
    if (this.#running === undefined) {
      this.#running = new AbortController();
      void this.#keepListening(this.#running.signal);
    }
    return (): void => {
      this.#watchers.delete(watcher);
      if (this.#watchers.size === 0) this.stop();
    };
  }

  stop(): void {
    this.#watchers.clear();
    this.#running?.abort();
    this.#running = undefined;
  }

  async #keepListening(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      try {
        await this.#listen(stopped);
      } catch {
        // Reads and writes report an outage; a hint only has to come back after it.
        await sleep(reconnectMs, undefined, { ref: false });
      }
    }
  }

  async #listen(stopped: AbortSignal): Promise<void> {
    const client = this.#connections.newClient();
    const lost = new AbortController();
    const drop = (): unknown => client.connection.stream.destroy();
    client.once("end", (): void => lost.abort());
    client.on("notification", ({ payload = "" }: pg.Notification): void => this.#announce(payload));
    stopped.addEventListener("abort", drop);
    try {
      await bounded(client.connect().then((): unknown => client.query(`LISTEN ${channel}`)));
      // Whatever was announced while nobody listened is gone.
      for (const { changed } of this.#watchers) changed();
      for (;;) {
        await sleep(heartbeatMs, undefined, { signal: lost.signal });
        await bounded(client.query("SELECT 1"));
      }
    } finally {
      stopped.removeEventListener("abort", drop);
      drop();
    }
  }

  #announce(payload: string): void {
    if (payload.startsWith(this.#sender)) return;
    const tenant = payload.slice(this.#sender.length + 1);
    for (const watcher of this.#watchers) if (watcher.tenant === tenant) watcher.changed();
  }
}
