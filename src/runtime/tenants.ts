import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { reply } from "../commands/decision.js";
import { underMasterKey } from "../commands/keys.js";
import { registerTenant } from "../commands/tenants.js";
import type { Actor } from "../events/fields.js";
import { systemTenant } from "../events/names.js";
import { KeyError } from "../keys/master-key.js";
import type { Caller } from "../ledger/batch.js";
import { LedgerFault, Refused } from "../ledger/errors.js";
import { Ledger } from "../ledger/ledger.js";
import { type Storage, stateFileOf } from "../ledger/storage.js";
import { ledgerFacts, type TenantEntry } from "../projections/ledger.js";
import { rows } from "../projections/table.js";
import type { Metrics } from "./metrics.js";
import { Tenant } from "./tenant.js";

export const defaultTenant = "default";
const progressIntervalMs = 1000;
/** A node that has served more tenants than this checks each when it is first needed, and not at start. */
const checkedAtStartMax = 50;
/** This many resting tenants keep what features hold in memory for them, such as an issuer's keys. */
const keptRestingMax = 200;

export interface TenantsOptions {
  readonly storage: Storage;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly clock: () => number;
  readonly node: string;
  readonly refusalWindowMs: number;
  /** What must be durable before a commit to a tenant is, if anything. */
  readonly beforeAppend?: (tenant: string) => Promise<void> | undefined;
  /** Does in slices what a tenant's first decision would otherwise do in one go. */
  readonly prepare?: (tenant: Tenant) => Promise<void>;
}

/** The ledgers that this node has open. One that cannot be trusted is stopped, and the others carry on. */
export class Tenants {
  readonly #options: TenantsOptions;
  readonly #opening = new Map<string, Promise<Tenant>>();
  readonly #open = new Map<string, Tenant>();
  /** Whoever still holds a resting tenant can wake it, so there must never be a second object for it. */
  readonly #resting = new Map<string, WeakRef<Tenant>>();
  readonly #lastRested = new LRUCache<string, Tenant>({ max: keptRestingMax });
  readonly #unopenable = new Set<string>();

  constructor(options: TenantsOptions) {
    this.#options = options;
  }

  get open(): Tenant[] {
    return [...this.#open.values()];
  }

  /** Whether other nodes may write to these ledgers too. */
  get areShared(): boolean {
    return this.#options.storage.shared;
  }

  /** The names of the ledgers that this node refuses to use. */
  get stopped(): string[] {
    return [...this.#unopenable, ...this.open.filter(({ ledger }) => ledger.fault).map(({ name }) => name)];
  }

  /** The reserved ledger of tenants, admin credentials and nodes. */
  system(): Promise<Tenant> {
    return this.#load(systemTenant, true);
  }

  /** Brings the ledgers that this node last served up to the store's head. A first start creates the default tenant. */
  async start(): Promise<void> {
    const progress = setInterval(() => this.#logProgress(), progressIntervalMs);
    try {
      const listed = await this.#listAtStart();
      if (!listed.includes(defaultTenant)) await this.create((await this.system()).ledger.ownCaller(), defaultTenant);
      const served = this.#options.storage.heads.tenants();
      for (const name of new Set([defaultTenant, ...(served.length > checkedAtStartMax ? [] : served)])) {
        try {
          const tenant = await this.#load(name, false);
          tenant.ledger.noteUse();
          await this.#check(tenant);
        } catch (error) {
          if (!(error instanceof Refused && error.code === "disabled")) throw error;
        }
      }
    } finally {
      clearInterval(progress);
    }
  }

  /** Refuses on a node that still runs with a master key that was rotated out: keys that it made would be lost. */
  async confirmMasterKey(): Promise<void> {
    const { ledger } = await this.system();
    await ledger.submit(
      ledger.ownCaller(),
      underMasterKey(this.#options.storage.master.id, () => reply(undefined)),
    );
  }

  /** For a caller. The tenant then stays open for a while. */
  async find(name: string): Promise<Tenant | undefined> {
    const tenant = await this.wake(name);
    tenant?.ledger.noteUse();
    return tenant;
  }

  /** For the node's own work. */
  async wake(name: string): Promise<Tenant | undefined> {
    if (!this.#opening.has(name)) {
      const listed = await (await this.system()).ledger.read((state) => state.tenants.get(name));
      if (listed === undefined) return undefined;
    }
    const tenant = await this.#load(name, false);
    // Callers read its keys and state at once, so it must first have been checked against the store.
    if (!tenant.ledger.checked && tenant.ledger.fault === undefined) await this.#check(tenant);
    return tenant;
  }

  async #check(tenant: Tenant): Promise<void> {
    await tenant.ledger.sync();
    await this.#options.prepare?.(tenant);
  }

  async get(name: string): Promise<Tenant> {
    const tenant = await this.find(name);
    if (tenant === undefined) throw new Refused("no_tenant", "there is no such tenant; see: txco tenant list");
    return tenant;
  }

  /** The ledger that says whether this caller may act in the named tenant. Admin credentials are in `_system`. */
  homeOf({ kind }: Pick<Actor, "kind">, tenant: string): Promise<Tenant> {
    return kind === "admin" ? this.system() : this.get(tenant);
  }

  /** The ledger comes first, so a listed tenant always has one, and a create that was cut short can be repeated. */
  async create(caller: Caller, name: string): Promise<{ tenant: TenantEntry; created: boolean }> {
    await this.confirmMasterKey();
    const { ledger } = (await this.find(name)) ?? (await this.#load(name, true));
    const register = registerTenant({ name, ledger: ledger.keyring.ledger });
    return (await this.system()).ledger.submit(caller, underMasterKey(this.#options.storage.master.id, register));
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#opening.values());
    const resting = [...this.#resting.values()].flatMap((tenant) => tenant.deref() ?? []);
    await Promise.all([...this.open, ...resting].map(({ ledger }) => ledger.close()));
  }

  /** A restore of `_system` also abandons the tenants that were created after its backup. */
  async #listAtStart(): Promise<string[]> {
    const { heads } = this.#options.storage;
    const seenEpoch = heads.read(systemTenant)?.epoch;
    const { ledger } = await this.system();
    const { epoch, listed } = await ledger.read((state) => ({ ...ledgerFacts(state), listed: rows(state.tenants) }));
    if (seenEpoch !== undefined && epoch > seenEpoch) {
      for (const tenant of heads.forgetAllBut([{ name: systemTenant, ledger: ledger.keyring.ledger }, ...listed])) {
        this.#options.log.warn({ tenant }, "a restore left this tenant behind");
      }
    }
    return listed.map(({ name }) => name);
  }

  #logProgress(): void {
    for (const { name, ledger } of this.open) {
      const { size, lag } = ledger;
      if (lag > 0) this.#options.log.info({ tenant: name, folded: size, events: size + lag }, "catching up");
    }
  }

  #load(name: string, create: boolean): Promise<Tenant> {
    this.#resting.get(name)?.deref()?.ledger.wake();
    this.#resting.delete(name);
    const opening = this.#opening.get(name) ?? this.#openLedger(name, create);
    this.#opening.set(name, opening);
    return opening;
  }

  #track(tenant: Tenant): void {
    const { name, ledger } = tenant;
    this.#open.set(name, tenant);
    ledger.on("rest", () => {
      this.#open.delete(name);
      this.#opening.delete(name);
      this.#resting.set(name, new WeakRef(tenant));
      this.#lastRested.set(name, tenant);
    });
    ledger.on("wake", () => {
      this.#open.set(name, tenant);
      this.#opening.set(name, Promise.resolve(tenant));
      this.#resting.delete(name);
    });
  }

  async #openLedger(name: string, create: boolean): Promise<Tenant> {
    const { storage, log, metrics, clock, node, refusalWindowMs, beforeAppend } = this.#options;
    const stateFile = stateFileOf(storage.folder, name);
    try {
      const system = name === systemTenant ? undefined : (await this.system()).ledger;
      const ledger = await Ledger.open({
        ...storage,
        tenant: name,
        stateFile,
        clock,
        node,
        system,
        refusalWindowMs,
        create,
        beforeAppend: system && (() => beforeAppend?.(name)),
      });
      metrics.watch(ledger);
      ledger.on("trouble", (error) => log.error({ tenant: name, err: error }, "storage failed"));
      ledger.on("halt", (fault) => this.#reportStop(name, fault));
      const tenant = new Tenant(ledger, clock);
      this.#track(tenant);
      return tenant;
    } catch (error) {
      if (!(error instanceof KeyError || error instanceof LedgerFault)) {
        // An outage passes, so the next caller tries again.
        this.#opening.delete(name);
        throw error;
      }
      this.#unopenable.add(name);
      this.#reportStop(name, error);
      throw new Refused("disabled", `the ledger ${name} is stopped: ${error.message}`);
    }
  }

  #reportStop(tenant: string, { message }: Error): void {
    this.#options.metrics.ledgerStopped();
    this.#options.log.error({ tenant, cause: message }, "the ledger cannot be trusted, and is stopped");
  }
}
