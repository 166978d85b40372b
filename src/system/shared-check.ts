import { setTimeout as sleep } from "node:timers/promises";

/**
 * Bounds a costly check without ever answering from a stale one. One runs at a time, no more often than
 * `intervalMsMin`, and it serves every caller who asked before it began.
 */
export class SharedCheck {
  readonly #check: () => Promise<unknown>;
  readonly #intervalMsMin: number;
  #running: Promise<unknown> | undefined;
  #startedAt = Number.NEGATIVE_INFINITY;
  #next: Promise<void> | undefined;

  constructor(intervalMsMin: number, check: () => Promise<unknown>) {
    this.#intervalMsMin = intervalMsMin;
    this.#check = check;
  }

  /** Resolves once a check that began after this call has passed. */
  run(): Promise<void> {
    this.#next ??= this.#runNext();
    return this.#next;
  }

  async #runNext(): Promise<void> {
    try {
      // Those who waited for a failed check fail with it, or an outage would keep them for two timeouts.
      await this.#running;
      const waitMs = this.#startedAt + this.#intervalMsMin - performance.now();
      if (waitMs > 0) await sleep(waitMs);
    } finally {
      this.#next = undefined;
    }
    this.#startedAt = performance.now();
    this.#running = this.#check().finally((): void => {
      this.#running = undefined;
    });
    await this.#running;
  }
}
