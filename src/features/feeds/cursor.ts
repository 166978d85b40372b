import type { Slot } from "../../ledger/slot.js";
import type { Feed } from "../../projections/feeds.js";
import type { Tenant } from "../../runtime/tenant.js";
import { type Progress, progressOf, progressSlot } from "./progress.js";

/** Another node has written the feed's slot, so it is the one that is sending. */
export class Overtaken extends Error {}

/** This node's copy of a feed's progress, which may be ahead of the slot until it is saved. */
export class Cursor {
  readonly #tenant: Tenant;
  readonly #slot: Slot<Progress>;
  #version = 0;
  #progress: Progress | undefined;
  #saved = true;

  constructor(tenant: Tenant, feed: string) {
    this.#tenant = tenant;
    this.#slot = progressSlot(tenant, feed);
  }

  async load(): Promise<void> {
    const { ledger } = this.#tenant;
    const { value, version } = await this.#slot.read();
    // After this, the ledger holds all that the slot's writer knew, unless the slot is of another history.
    await ledger.sync();
    [this.#progress, this.#version, this.#saved] = [value, version, true];
  }

  get isSaved(): boolean {
    return this.#saved;
  }

  of(feed: Feed): Progress {
    const progress = progressOf(feed, this.#progress);
    return progress.position > this.#tenant.ledger.size ? progressOf(feed, undefined) : progress;
  }

  set(progress: Progress): void {
    [this.#progress, this.#saved] = [progress, false];
  }

  async save(): Promise<void> {
    if (this.#saved || this.#progress === undefined) return;
    const written = await this.#slot.write({ version: this.#version }, this.#progress);
    if (written === undefined) throw new Overtaken();
    [this.#version, this.#saved] = [written.version, true];
  }
}
