import type * as z from "zod";
import { newId } from "../system/ids.js";
import { Claim, claimPrefix, claimSchema } from "./claim.js";
import type { Ledger } from "./ledger.js";
import { Slot } from "./slot.js";

/**
 * What the nodes of one ledger share that is not history. A store can lose a slot or show an older value, so either
 * must only repeat work. Slots are never removed: name one for each kind of job, not for each job.
 */
export class Slots {
  readonly #ledger: Ledger;
  readonly #clock: () => number;
  readonly #holder = newId("clm");
  readonly #claims = new Map<string, Claim>();

  constructor(ledger: Ledger, clock: () => number) {
    this.#ledger = ledger;
    this.#clock = clock;
  }

  slot<Value>(name: string, schema: z.ZodType<Value>): Slot<Value> {
    return new Slot(this.#ledger, name, schema);
  }

  /** This node's side of the claim on a job. If its holder dies, another node gets it after `lifeMs`. */
  claim(job: string, lifeMs: number): Claim {
    const claim =
      this.#claims.get(job) ?? new Claim(this.slot(claimPrefix + job, claimSchema), this.#holder, lifeMs, this.#clock);
    this.#claims.set(job, claim);
    return claim;
  }
}
