import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { Slot, SlotReading } from "./slot.js";

/** How the name of a claim's slot starts. */
export const claimPrefix = "claim/";
export const claimSchema = z.object({ holder: z.string(), until: z.number() });
type Held = z.infer<typeof claimSchema>;

/**
 * Keeps nodes from doing one job at the same time. It is no lock: a node that stalls past the claim's life may still be
 * at work when another starts, so the job must be safe to do twice.
 */
export class Claim {
  readonly #slot: Slot<Held>;
  readonly #holder: string;
  readonly #lifeMs: number;
  readonly #clock: () => number;
  #renewAt = 0;
  /** Another node's claim, and since when this node has seen it unchanged. */
  #rival = { version: 0, since: 0 };

  constructor(slot: Slot<Held>, holder: string, lifeMs: number, clock: () => number) {
    this.#slot = slot;
    this.#holder = holder;
    this.#lifeMs = lifeMs;
    this.#clock = clock;
  }

  /** Takes or renews the claim, and answers whether this node has it. A holder asks the store only now and then. */
  async hold(): Promise<boolean> {
    const asked = performance.now();
    if (asked < this.#renewAt) return true;
    const seen = await this.#slot.read();
    if (this.#heldByRival(seen)) return false;
    if (!(await this.#slot.write(seen, { holder: this.#holder, until: this.#clock() + this.#lifeMs }))) return false;
    this.#renewAt = asked + this.#lifeMs / 4;
    return true;
  }

  /** Lets another node take the job at once. */
  async release(): Promise<void> {
    if (this.#renewAt === 0) return;
    this.#renewAt = 0;
    await this.#slot.update(({ value }) => (value?.holder === this.#holder ? { holder: "", until: 0 } : undefined));
  }

  /**
   * Does the work unless another node has the claim, and answers whether it did. The claim is renewed meanwhile, and
   * released afterwards. `lost` aborts if a renewal fails, or with `stop`. One node must not run this twice at once.
   */
  async during(work: (lost: AbortSignal) => Promise<void>, stop?: AbortSignal): Promise<boolean> {
    if (!(await this.hold())) return false;
    const [lost, done] = [new AbortController(), new AbortController()];
    const renewing = this.#renewUntil(done.signal).then(() => lost.abort());
    if (stop?.aborted) lost.abort();
    stop?.addEventListener("abort", () => lost.abort(), { signal: done.signal });
    try {
      await work(lost.signal);
      return true;
    } finally {
      done.abort();
      await renewing;
      // A claim that cannot be released runs out by itself.
      await this.release().catch(() => {});
    }
  }

  async #renewUntil(done: AbortSignal): Promise<void> {
    const renewed = (): Promise<boolean> =>
      sleep(this.#lifeMs / 3, undefined, { signal: done, ref: false }).then(() => this.hold());
    while (await renewed().catch(() => false));
  }

  #heldByRival({ value, version }: SlotReading<Held>): boolean {
    if (value === undefined || value.holder === this.#holder || value.until <= this.#clock()) return false;
    // A holder whose clock was far ahead must not keep the job from everyone.
    if (this.#rival.version !== version) this.#rival = { version, since: performance.now() };
    return performance.now() - this.#rival.since < this.#lifeMs;
  }
}
