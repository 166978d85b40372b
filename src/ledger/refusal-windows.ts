import type { RefusalMemo } from "../commands/grants/request.js";
import type { NewEvent } from "../events/index.js";

/** Past this many, a refusal is not remembered, and so each repeat is decided and recorded. */
const windowsMax = 100_000;

export interface Window {
  readonly memo: RefusalMemo;
  /** The request whose refusal opened the window. */
  readonly rid: string;
  readonly since: number;
  repeats: number;
}

/** This node's memory of recent refusals, so that a program that keeps asking floods neither rules nor ledger. */
export class RefusalWindows {
  readonly #lengthMs: number;
  readonly #open = new Map<string, Window>();
  /** Those of the batch in flight, which may yet be dropped. */
  readonly #tentative = new Map<string, Window>();
  readonly #uncounted = new Set<Window>();

  constructor(lengthMs: number) {
    this.#lengthMs = lengthMs;
  }

  find(key: string, now: number): Window | undefined {
    if (this.#open.size + this.#tentative.size === 0) return undefined;
    const window = this.#tentative.get(key) ?? this.#open.get(key);
    return window !== undefined && this.#isOpen(window, now) ? window : undefined;
  }

  open(memo: RefusalMemo, rid: string, now: number): Window {
    const window = { memo, rid, since: now, repeats: 0 };
    if (this.#lengthMs > 0 && this.#open.size < windowsMax) this.#tentative.set(memo.key, window);
    return window;
  }

  /** For a refusal that is now durable. */
  confirm(window: Window): void {
    if (this.#tentative.delete(window.memo.key)) this.#open.set(window.memo.key, window);
  }

  /** For a refusal that did not reach the ledger after all. */
  forget(window: Window): void {
    if (this.#tentative.get(window.memo.key) === window) this.#tentative.delete(window.memo.key);
  }

  /** For a batch that lost its race. Else a request that is decided again could repeat a refusal that never was. */
  forgetTentative(): void {
    this.#tentative.clear();
  }

  countRepeat(window: Window): void {
    window.repeats += 1;
    this.#uncounted.add(window);
  }

  /** Drops the windows that have closed by `now`, and answers the events that count their repeats. */
  close(now: number): NewEvent[] {
    for (const [key, window] of this.#open) if (!this.#isOpen(window, now)) this.#open.delete(key);
    const closed = [...this.#uncounted].filter((window) => !this.#isOpen(window, now));
    return closed.map((window) => {
      const data = { ...window.memo.about, first_rid: window.rid, count: window.repeats };
      window.repeats = 0;
      this.#uncounted.delete(window);
      return { type: "RefusalsRepeated", data };
    });
  }

  #isOpen({ since }: Window, now: number): boolean {
    return since <= now && now < since + this.#lengthMs;
  }
}
