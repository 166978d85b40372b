import { systemTenant } from "../events/names.js";
import type { Chassis } from "../runtime/chassis.js";
import { SharedCheck } from "../system/shared-check.js";

/** Anyone may ask, and each check writes to the store. */
const checkIntervalMsMin = 250;
/** A disk that is too full for a commit may still take a few bytes, so after a failure the probe asks for real room. */
const recoveryProbeBytes = 256 * 1024;

/** Whether this node could commit now. It needs no traffic to find out, in either direction. */
export class Readiness {
  readonly #chassis: Chassis;
  readonly #check = new SharedCheck(checkIntervalMsMin, () => this.#checkStore());
  /** How many storage failures there had been before the last probe that passed. */
  #failuresOvercome = 0;

  constructor(chassis: Chassis) {
    this.#chassis = chassis;
  }

  async isReady(): Promise<boolean> {
    const { ready, announced, tenants, reactors } = this.#chassis;
    if (!ready || !announced || tenants.stopped.includes(systemTenant)) return false;
    if (reactors.failing.some(({ vital }) => vital)) return false;
    return this.#check.run().then(
      () => true,
      () => false,
    );
  }

  async #checkStore(): Promise<void> {
    const { tenants, storage, metrics, log } = this.#chassis;
    try {
      await (await tenants.system()).ledger.sync();
      const failures = metrics.storageFailures;
      await storage.store.probe(failures > this.#failuresOvercome ? recoveryProbeBytes : 0);
      this.#failuresOvercome = failures;
    } catch (error) {
      log.warn({ cause: (error as Error).message }, "not ready");
      throw error;
    }
  }
}
