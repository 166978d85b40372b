import { revokes } from "../commands/authority.js";
import { Refused } from "../ledger/errors.js";

/** Counts start again each second, so this is the longest that a caller has to wait. */
export const retryAfterSeconds = 1;

export type RateName = "credential" | "grant" | "address";

/** Whether an op or a route takes access away. No rate applies to those, so that an incident can always be stopped. */
export function takesAccessAway(name: string): boolean {
  return revokes(name) || name.endsWith("/close");
}

/** How many requests each caller of one kind has made in this second. It remembers no caller for longer than that. */
export class Rate {
  readonly #name: RateName;
  readonly #perSecondMax: number;
  readonly #exceeded: () => void;
  readonly #counts = new Map<string, number>();
  #second = 0;

  constructor(name: RateName, perSecondMax: number, exceeded: () => void) {
    this.#name = name;
    this.#perSecondMax = perSecondMax;
    this.#exceeded = exceeded;
  }

  /** Counts a request, or answers the refusal if the caller has made too many. */
  take(caller: string): Refused | undefined {
    const refusal = this.refusalOf(caller);
    if (refusal === undefined) this.count(caller);
    return refusal;
  }

  refusalOf(caller: string): Refused | undefined {
    if (this.#countOf(caller) < this.#perSecondMax) return undefined;
    this.#exceeded();
    const limit = `${this.#perSecondMax} requests a second (--${this.#name}-rate)`;
    return new Refused("rate_limited", `this ${this.#name} is past its rate of ${limit}; try again shortly`);
  }

  count(caller: string): void {
    this.#counts.set(caller, this.#countOf(caller) + 1);
  }

  #countOf(caller: string): number {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.#second) this.#counts.clear();
    this.#second = second;
    return this.#counts.get(caller) ?? 0;
  }
}

export type Rates = Readonly<Record<RateName, Rate>>;

export function ratesOf(limits: Record<`${RateName}Rate`, number>, exceeded: (rate: RateName) => void): Rates {
  const rate = (name: RateName): Rate => new Rate(name, limits[`${name}Rate`], () => exceeded(name));
  return { credential: rate("credential"), grant: rate("grant"), address: rate("address") };
}
