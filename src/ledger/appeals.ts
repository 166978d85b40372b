import * as z from "zod";
import type { Slot } from "./slot.js";
import { type Appeal, appealMsMax, type Turns } from "./turns.js";

/** A node looks this often, and only while it is committing. */
const lookIntervalMs = 40;
/** After a longer break, whatever the slot holds is old news. */
const breakMsMax = 2 * appealMsMax;

export const appealSlot = "turn";
export const appealSchema = z.object({ writer: z.string(), ms: z.int().max(appealMsMax), urgent: z.boolean() });

/** Carries appeals for a turn between nodes, through a slot. Nothing waits for it, and a failure only loses a hint. */
export class Appeals {
  readonly #slot: Slot<Appeal>;
  readonly #turns: Turns;
  #version = 0;
  #lookedAt = Number.NEGATIVE_INFINITY;
  #looking = false;
  #sending = false;

  constructor(slot: Slot<Appeal>, turns: Turns) {
    this.#slot = slot;
    this.#turns = turns;
  }

  send(appeal: Appeal): void {
    if (this.#sending) return;
    this.#sending = true;
    void this.#slot
      .update(() => appeal)
      .catch(() => {})
      .finally(() => {
        this.#sending = false;
      });
  }

  look(): void {
    const sinceMs = performance.now() - this.#lookedAt;
    if (this.#looking || sinceMs < lookIntervalMs) return;
    this.#looking = true;
    this.#lookedAt = performance.now();
    void this.#slot
      .read()
      .then(({ value, version }) => {
        this.#turns.hear(version !== this.#version && sinceMs < breakMsMax ? value : undefined);
        this.#version = version;
      })
      .catch(() => {})
      .finally(() => {
        this.#looking = false;
      });
  }
}
