import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { reconnectMs } from "../limits.js";
import { bounded } from "../remote.js";
import type { Connections } from "./connections.js";
import { channel, statements } from "./statements.js";

const heartbeatMs = 5000;
const pollMs = 100;

interface Watcher {
  readonly tenant: string;
  readonly changed: () => void;
}

/**
 * Tells a store's watchers of other nodes' commits. They share one LISTEN connection, made again whenever it is lost.
 * Behind a pooler, where LISTEN would stay on a session that others use, they share one poll.
 */
export class Watchers {
  readonly #connections: Connections;
  readonly #sender = randomUUID();
  readonly #watchers = new Set<Watcher>();
  /** By tenant, the size that a poll or this store's own append last gave. */
  readonly #sizes = new Map<string, number>();
  #running: AbortController | undefined;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  /** What an append announces. It names its sender, so that a store is not woken by its own commits. */
  payload(tenant: string): string {
    return `${this.#sender} ${tenant}`;
  }

  appended(tenant: string, size: number): void {
    this.#sizes.set(tenant, size);
  }

  watch(tenant: string, changed: () => void): () => void {
    const watcher = { tenant, changed };
    this.#watchers.add(watcher);
    if (this.#running === undefined) {
      this.#running = new AbortController();
      void this.#keepWatching(this.#running.signal);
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

  async #keepWatching(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      try {
        await (this.#connections.pooled ? this.#poll() : this.#listen(stopped));
      } catch {
        // Reads and writes report an outage; a hint only has to come back after it.
        await sleep(reconnectMs, undefined, { ref: false });
      }
    }
  }

  async #poll(): Promise<void> {
    const tenants = new Set([...this.#watchers].map(({ tenant }): string => tenant));
    const rows = await this.#connections.read<{ tenant: string; size: string }>({
      ...statements.heads,
      values: [[...tenants]],
    });
    for (const { tenant, size } of rows) {
      if (this.#sizes.get(tenant) === Number(size)) tenants.delete(tenant);
      this.#sizes.set(tenant, Number(size));
    }
    for (const { tenant, changed } of this.#watchers) if (tenants.has(tenant)) changed();
    await sleep(pollMs, undefined, { ref: false });
  }

  async #listen(stopped: AbortSignal): Promise<void> {
    const client = this.#connections.dialer.newClient();
    const lost = new AbortController();
    const drop = (): unknown => client.connection.stream.destroy();
    client.once("end", (): void => lost.abort());
    client.on("notification", ({ payload = "" }: pg.Notification): void => this.#announce(payload));
    stopped.addEventListener("abort", drop);
    try {
      await bounded(client.connect());
      if (await bounded(this.#connections.sessions.prepare(client))) return await this.#poll();
      await bounded(client.query(`LISTEN ${channel}`));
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
