import { setTimeout as sleep } from "node:timers/promises";
import type { Streams } from "./streams.js";

const intervalMsMin = 5;

/**
 * A deposed leader still answers reads for a while. It cannot commit, even an append of no events. The server writes
 * and replicates each such append, so one runs at a time, and it serves every caller who asked before it was sent.
 */
export class LeaderProof {
  readonly #streams: Streams;
  readonly #stream: string;
  #sent: Promise<unknown> = Promise.resolve();
  #sentAt = Number.NEGATIVE_INFINITY;
  #next: Promise<void> | undefined;

  constructor(streams: Streams, stream: string) {
    this.#streams = streams;
    this.#stream = stream;
  }

  /** Resolves once the server has shown, since this call, that it leads. */
  obtain(): Promise<void> {
    this.#next ??= this.#sendNext();
    return this.#next;
  }

  async #sendNext(): Promise<void> {
    try {
      // Those who waited for a failed proof fail with it, or an outage would keep them for two timeouts.
      await this.#sent;
      const waitMs = this.#sentAt + intervalMsMin - performance.now();
      if (waitMs > 0) await sleep(waitMs);
    } finally {
      this.#next = undefined;
    }
    this.#sentAt = performance.now();
    const sent = this.#streams.append(this.#stream, "any", []).finally((): void => {
      this.#sent = Promise.resolve();
    });
    this.#sent = sent;
    await sent;
  }
}
