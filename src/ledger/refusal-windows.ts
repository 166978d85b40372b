import type { RecentRefusal } from "../commands/decision.js";
import type { Actor } from "../events/fields.js";
import type { NewEvent } from "../events/index.js";

/** Past this many, a refusal is not remembered, and so each repeat is decided and recorded. */
const windowsMax = 100_000;

export interface Window extends RecentRefusal {
  /** Who was refused. */
  readonly actor: Actor;
  readonly since: number;
}

/** This node's memory of recent refusals, so that a program that keeps asking floods neither rules nor ledger. */
export class RefusalWindows {
  readonly #lengthMs: number;
  readonly #open = new Map<string, Window>();
  readonly #repeats = new Map<Window, number>();

  constructor(lengthMs: number) {
    this.#lengthMs = lengthMs;
  }

  get hasRoom(): boolean {
    return this.#lengthMs > 0 && this.#open.size < windowsMax;
  }

  find(key: string, now: number): Window | undefined {
    const window = this.#open.size === 0 ? undefined : this.#open.get(key);
    return window !== undefined && this.#isOpen(window, now) ? window : undefined;
  }

  /** Call this once the refusal is durable. */
  open(window: Window): void {
    this.#open.set(window.memo.key, window);
  }

  countRepeat(window: Window): void {
    this.#repeats.set(window, (this.#repeats.get(window) ?? 0) + 1);
  }

  /** Whether `close` has anything to do. The oldest window comes first. */
  closingIsDue(now: number): boolean {
    const oldest = [this.#open.values().next().value, ...this.#repeats.keys()];
    return oldest.some((window) => window !== undefined && !this.#isOpen(window, now));
  }

  /** Drops the windows that have closed by `now`, and answers the events that count their repeats. */
  close(now: number): { actor: Actor; event: NewEvent }[] {
    for (const [key, window] of this.#open) if (!this.#isOpen(window, now)) this.#open.delete(key);
    const closed = [...this.#repeats].filter(([window]) => !this.#isOpen(window, now));
    return closed.map(([window, count]) => {
      this.#repeats.delete(window);
      const { type, data } = window.memo;
      return { actor: window.actor, event: { type, data: { ...data, first_rid: window.rid, count } } as NewEvent };
    });
  }

  #isOpen({ since }: Window, now: number): boolean {
    return since <= now && now < since + this.#lengthMs;
  }
}
