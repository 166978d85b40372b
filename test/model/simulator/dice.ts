import { hash } from "node:crypto";

/** Every choice of a simulation, drawn from the hashes of its seed. */
export class Dice {
  #bytes = Buffer.alloc(0);
  #used = 0;
  #blocks = 0;

  constructor(readonly seed: number) {}

  below(limit: number) {
    if (this.#used === this.#bytes.length) {
      this.#bytes = hash("sha512", `${this.seed} ${this.#blocks++}`, "buffer");
      this.#used = 0;
    }
    this.#used += 4;
    return this.#bytes.readUInt32LE(this.#used - 4) % limit;
  }

  percent(chance: number) {
    return this.below(10_000) < chance * 100;
  }

  pick(items) {
    return items.length === 0 ? undefined : items[this.below(items.length)];
  }

  /** Mostly `usual`, and `chance` percent of the time one of `others`. */
  mostly(usual, chance: number, others) {
    return this.percent(chance) ? this.pick(others) : usual;
  }

  /** `choices` holds `[weight, choice]` pairs. */
  weighted(choices) {
    let left = this.below(choices.reduce((sum, [weight]) => sum + weight, 0));
    for (const [weight, choice] of choices) {
      if (left < weight) return choice;
      left -= weight;
    }
  }

  /** Lets up to `most` turns of the event loop pass, which is how a simulation orders what is concurrent. */
  async turns(most: number) {
    for (let left = this.below(most + 1); left > 0; left--) await new Promise(setImmediate);
  }
}
