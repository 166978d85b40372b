import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { Logger } from "pino";
import type { NewEvent } from "../events/index.js";
import { openStorage, type Storage } from "../ledger/storage.js";
import { newId } from "../system/ids.js";
import { version } from "../system/version.js";
import { Caretaker } from "./caretaker.js";
import { compileDeployed } from "./compile-stacks.js";
import { countRepeats, ledgerReactors } from "./ledger-reactors.js";
import { Metrics } from "./metrics.js";
import { type Rates, ratesOf } from "./rates.js";
import { type Reactor, ReactorLoop } from "./reactors.js";
import type { Settings } from "./settings.js";
import type { Tenant } from "./tenant.js";
import { Tenants } from "./tenants.js";

/** One running node, from start to stop. Only the server holds it: a feature is given just the parts that it needs. */
export class Chassis {
  readonly node = newId("nod");
  readonly metrics = new Metrics();
  readonly rates: Rates;
  readonly settings: Settings;
  readonly log: Logger;
  readonly clock: () => number;
  readonly storage: Storage;
  readonly tenants: Tenants;
  readonly reactors: ReactorLoop;
  readonly #stopping = new AbortController();
  readonly #caretaker: Caretaker;
  #started = false;
  /** Set once start-up has done all that it promises, `client.json` included. Until then `/readyz` says no. */
  announced = false;

  /** Nothing is answered from a ledger until `start` has checked it. */
  static async open(settings: Settings, log: Logger, clock: () => number = Date.now): Promise<Chassis> {
    return new Chassis(settings, log, clock, await openStorage(settings));
  }

  private constructor(settings: Settings, log: Logger, clock: () => number, storage: Storage) {
    this.settings = settings;
    this.log = log;
    this.clock = clock;
    this.storage = storage;
    const { metrics, node } = this;
    this.rates = ratesOf(settings, (rate) => metrics.throttled.inc({ rate }));
    const refusalWindowMs = settings.grantRefusalWindow;
    const beforeAppend = (tenant: string): Promise<void> | undefined => this.#caretaker.enter(tenant);
    // What fails here is done again, and reported, by the decision that needs it.
    const prepare = (tenant: Tenant): Promise<void> => compileDeployed(tenant, this.stopping).catch(() => {});
    this.tenants = new Tenants({ storage, log, metrics, clock, node, refusalWindowMs, beforeAppend, prepare });
    const failed = ({ name }: Reactor): void => metrics.reactorFailures.inc({ reactor: name });
    this.reactors = new ReactorLoop({ tenants: () => this.tenants.open, shared: storage.shared, log, failed });
    metrics.watchReactors(this.reactors);
    const { tenants, reactors } = this;
    this.#caretaker = new Caretaker({ tenants, reactors, node, clock, log, idleMs: settings.tenantIdleTimeout });
    // Each run, and each caller who follows something, listens for shutdown.
    setMaxListeners(0, this.stopping);
  }

  get ready(): boolean {
    return this.#started && !this.stopping.aborted;
  }

  /** Aborts when shutdown begins, so that long work can end while the ledgers are still open. */
  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  async start(reactors: readonly Reactor[] = []): Promise<void> {
    await this.tenants.start();
    await this.#recordInSystem({ type: "NodeStarted", data: { host: hostname(), version } });
    await Promise.all(this.tenants.open.map(({ ledger }) => ledger.rememberHead()));
    const { heads, shared, store } = this.storage;
    await heads.rememberStore(shared ? store.description : undefined);
    this.reactors.start([...ledgerReactors, ...reactors]);
    await this.#caretaker.start();
    this.#started = true;
  }

  beginShutdown(): void {
    this.#stopping.abort();
  }

  async close(): Promise<void> {
    this.beginShutdown();
    if (this.#started) {
      await Promise.all([this.#caretaker.stop(), this.reactors.stop()]);
      const counts = this.tenants.open.map(({ ledger }) => countRepeats(ledger, Number.POSITIVE_INFINITY));
      const written = await Promise.allSettled([...counts, this.#recordInSystem({ type: "NodeStopped", data: {} })]);
      const failure = written.find((each) => each.status === "rejected");
      if (failure) this.log.warn({ err: failure.reason }, "the stop, or a count of refusals, was not recorded");
      await this.#caretaker.handOver();
    }
    await this.tenants.close();
    await this.storage.close();
  }

  async #recordInSystem(event: NewEvent): Promise<void> {
    const { ledger } = await this.tenants.system();
    await ledger.record(ledger.ownCaller(), event);
  }
}
