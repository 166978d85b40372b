import { hostname } from "node:os";
import type { Logger } from "pino";
import { accept } from "../commands/decision.js";
import type { NewEvent } from "../events/index.js";
import { RunTokens } from "../features/grants/run-tokens.js";
import { Workspaces } from "../features/workspaces/workspaces.js";
import { openStorage, type Storage } from "../ledger/storage.js";
import { newId } from "../system/ids.js";
import { version } from "../system/version.js";
import { Metrics } from "./metrics.js";
import type { Settings } from "./settings.js";
import type { Tenant } from "./tenant.js";
import { Tenants } from "./tenants.js";

const upkeepIntervalMs = 250;

/** One running node: its storage, its tenants, and the work that it does by itself. */
export class Chassis {
  readonly node = newId("nod");
  readonly metrics = new Metrics();
  readonly settings: Settings;
  readonly log: Logger;
  readonly clock: () => number;
  readonly storage: Storage;
  readonly tenants: Tenants;
  readonly runTokens: RunTokens;
  readonly workspaces: Workspaces;
  readonly #upkeeps = new Map<Tenant, Promise<unknown>>();
  readonly #stopping = new AbortController();
  #timer: NodeJS.Timeout | undefined;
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
    this.tenants = new Tenants({ storage, log, metrics, clock, node, refusalWindowMs: settings.grantRefusalWindow });
    this.runTokens = new RunTokens(this.tenants);
    this.workspaces = new Workspaces(storage.folder.workspaces);
  }

  get ready(): boolean {
    return this.#timer !== undefined && !this.stopping.aborted;
  }

  /** Aborts when shutdown begins, so that long work can end while the ledgers are still open. */
  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  async start(): Promise<void> {
    await this.tenants.start();
    await this.#recordInSystem({ type: "NodeStarted", data: { host: hostname(), version } });
    await Promise.all(this.tenants.open.map(({ ledger }) => ledger.persist()));
    const { heads, shared, store } = this.storage;
    await heads.rememberStore(shared ? store.description : undefined);
    this.#timer = setInterval(() => this.#upkeep(), upkeepIntervalMs).unref();
  }

  beginShutdown(): void {
    this.#stopping.abort();
  }

  async close(): Promise<void> {
    this.beginShutdown();
    await this.workspaces.ended();
    if (this.#timer !== undefined) {
      clearInterval(this.#timer);
      await Promise.all(this.#upkeeps.values());
      await this.#recordInSystem({ type: "NodeStopped", data: {} }).catch((error: unknown) =>
        this.log.warn({ err: error }, "the stop was not recorded"),
      );
    }
    await this.tenants.close();
    await this.storage.close();
  }

  async #recordInSystem(event: NewEvent): Promise<void> {
    const { ledger } = await this.tenants.system();
    await ledger.submit(ledger.ownCaller(), () => accept([event], () => undefined));
  }

  /** Each tenant on its own, so that a slow one holds up no other. */
  #upkeep(): void {
    for (const tenant of this.tenants.open) {
      if (this.#upkeeps.has(tenant)) continue;
      const upkeep = tenant
        .upkeep(this.clock)
        .catch((error: unknown) => this.log.warn({ tenant: tenant.name, err: error }, "upkeep failed"))
        .finally(() => this.#upkeeps.delete(tenant));
      this.#upkeeps.set(tenant, upkeep);
    }
  }
}
