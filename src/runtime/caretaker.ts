import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Logger } from "pino";
import { systemTenant } from "../events/names.js";
import { Refused } from "../ledger/errors.js";
import type { Ledger } from "../ledger/ledger.js";
import { atOnce, Timetable } from "../ledger/timetable.js";
import { pacing } from "./pace.js";
import { beatMs, Presence } from "./presence.js";
import type { ReactorLoop } from "./reactors.js";
import type { Tenant } from "./tenant.js";
import type { Tenants } from "./tenants.js";

const turnMs = 250;
/** Past this many open tenants, the least recently used rest early. */
const openTenantsMax = 200;
const crowdedIdleMs = 1000;
/** A tenant whose next job is this near stays open for it. */
const restMsMin = 2000;
const wakingsAtOnce = 4;
/** Resting waits for the store and the disk, so one at a time would fall behind the callers who open tenants. */
const restingsAtOnce = 128;
const retryMs = 2000;
/** For a node that died before any other had seen it. */
const adoptionIntervalMs = 60_000;

export interface CaretakerOptions {
  readonly tenants: Tenants;
  readonly reactors: ReactorLoop;
  readonly node: string;
  readonly clock: () => number;
  readonly log: Logger;
  /** How long a tenant stays open after its last caller. */
  readonly idleMs: number;
}

/** Lets tenants rest that no caller uses, and wakes each when it has a job. So an idle tenant costs a node nothing. */
export class Caretaker {
  readonly #options: CaretakerOptions;
  readonly #timetable: Timetable;
  readonly #presence: Presence | undefined;
  /** The tenants that the timetable already has as due, under this node. */
  readonly #entered = new Set<string>();
  /** When to wake each tenant that this node looks after. */
  readonly #due = new Map<string, number>();
  readonly #woken = new WeakSet<Tenant>();
  readonly #waking = new Map<string, Promise<void>>();
  readonly #resting = new Map<string, Promise<void>>();
  /** Those that were scheduled while being put to rest, so that what was read of them may be out of date. */
  readonly #rescheduled = new Set<string>();
  /** When to try again to rest a tenant that had a job. */
  readonly #busyUntil = new WeakMap<Tenant, number>();
  readonly #limit = pLimit(wakingsAtOnce);
  readonly #stopping = new AbortController();
  #loops: Promise<void>[] = [];
  #adoptAt = 0;

  constructor(options: CaretakerOptions) {
    const { tenants, node } = options;
    const system = async (): Promise<Ledger> => (await tenants.system()).ledger;
    this.#options = options;
    this.#timetable = new Timetable(system, node);
    this.#presence = tenants.areShared ? new Presence(system, node) : undefined;
  }

  /** Call before each commit, so that whoever outlives this node knows to look at the tenant. */
  enter(tenant: string): Promise<void> | undefined {
    if (this.#entered.has(tenant)) return undefined;
    return this.#timetable.note(tenant, atOnce).then(() => void this.#entered.add(tenant));
  }

  async start(): Promise<void> {
    // A store that takes no slots must still serve. The next beat reports it.
    await this.#beat().catch(() => {});
    this.#loops = [
      this.#repeat(turnMs, async () => this.#turn()),
      this.#repeat(turnMs, () => this.#adopt()),
      this.#repeat(beatMs, () => this.#beat()),
    ];
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#loops);
    await Promise.all([...this.#waking.values(), ...this.#resting.values()]);
  }

  /** Call after this node's last commit. If it fails, the others soon notice the silence. */
  async handOver(): Promise<void> {
    await this.#presence?.leave().catch(() => {});
  }

  async #repeat(pauseMs: number, step: () => Promise<void>): Promise<void> {
    const { signal } = this.#stopping;
    let failing = false;
    while (!signal.aborted) {
      try {
        await step();
        failing = false;
      } catch (err) {
        if (!failing) this.#options.log.warn({ err }, "the timetable of idle tenants cannot be kept; trying again");
        failing = true;
      }
      await sleep(pauseMs, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  async #beat(): Promise<void> {
    if (this.#presence === undefined) return;
    const { anyGone, wasStruckOff } = await this.#presence.beat();
    if (anyGone) this.#adoptAt = 0;
    // Another node may have taken this one's entries over, and does not know of what it commits next.
    if (!wasStruckOff) return;
    const names = [...this.#entered];
    this.#entered.clear();
    await Promise.all(names.map((name) => this.enter(name)));
  }

  /** It waits for nothing, so that neither a slow tenant nor a far store makes another tenant's job late. */
  #turn(): void {
    const now = this.#options.clock();
    for (const [name, time] of this.#due) if (time <= now) this.#wakeSoon(name);
    for (const tenant of this.#unused().slice(0, restingsAtOnce - this.#resting.size)) this.#restSoon(tenant);
  }

  async #adopt(): Promise<void> {
    if (performance.now() < this.#adoptAt) return;
    this.#adoptAt = performance.now() + adoptionIntervalMs;
    try {
      await this.#timetable.adopt(
        async () => (await this.#presence?.present()) ?? new Set(),
        (name, time) => this.#schedule(name, time),
      );
    } catch (error) {
      this.#adoptAt = performance.now() + retryMs;
      throw error;
    }
  }

  #schedule(name: string, time: number): void {
    this.#due.set(name, Math.min(time, this.#due.get(name) ?? time));
    if (this.#resting.has(name)) this.#rescheduled.add(name);
  }

  #wakeSoon(name: string): void {
    this.#due.delete(name);
    if (this.#waking.has(name)) return;
    this.#waking.set(
      name,
      this.#limit(() => this.#wake(name)).finally(() => this.#waking.delete(name)),
    );
  }

  async #wake(name: string): Promise<void> {
    const { tenants, clock, log } = this.#options;
    if (this.#stopping.signal.aborted) return;
    try {
      const tenant = await tenants.wake(name);
      if (tenant === undefined) return await this.#timetable.note(name, Number.POSITIVE_INFINITY);
      await tenant.ledger.sync();
      this.#woken.add(tenant);
    } catch (error) {
      // A stopped ledger has been reported, and stays in the timetable for the next start.
      if (error instanceof Refused && error.code === "disabled") return;
      log.warn({ tenant: name, err: error }, "a tenant with work due could not be opened; trying again");
      this.#schedule(name, clock() + retryMs);
    }
  }

  /** The longest unused come first. */
  #unused(): Tenant[] {
    const { tenants, idleMs } = this.#options;
    const now = performance.now();
    const open = tenants.open.filter(({ name, ledger }) => name !== systemTenant && ledger.fault === undefined);
    return open
      .map((tenant) => ({ tenant, unusedMs: Math.min(tenant.ledger.unusedMs, Number.MAX_VALUE) }))
      .sort((a, b) => a.unusedMs - b.unusedMs)
      .filter(({ unusedMs }, rank) => unusedMs >= (rank < openTenantsMax ? idleMs : Math.min(idleMs, crowdedIdleMs)))
      .map(({ tenant }) => tenant)
      .filter(({ name }) => !this.#waking.has(name) && !this.#resting.has(name))
      .filter((tenant) => now >= (this.#busyUntil.get(tenant) ?? 0))
      .reverse();
  }

  #restSoon(tenant: Tenant): void {
    const { name } = tenant;
    const resting = this.#rest(tenant)
      // The ledger and its reactors report their own failures.
      .catch((err: unknown) => this.#options.log.debug({ tenant: name, err }, "an idle tenant stays open for now"))
      .finally(() => {
        this.#resting.delete(name);
        this.#rescheduled.delete(name);
      });
    this.#resting.set(name, resting);
  }

  async #rest(tenant: Tenant): Promise<void> {
    const { reactors, clock, log } = this.#options;
    const { name, ledger } = tenant;
    this.#busyUntil.set(tenant, performance.now() + restMsMin);
    const { unusedMs } = ledger;
    // The time that is left must cover the commits of a node whose entry this one took over.
    await ledger.sync();
    // Flushing and closing a state file each hold the thread.
    const pace = pacing();
    await pace();
    await ledger.settle();
    await pace();
    if (!ledger.mayRest || ledger.unusedMs < unusedMs || this.#rescheduled.has(name)) return;
    const now = clock();
    const due = reactors.nextDue(tenant, now);
    if (due < now + restMsMin) return;
    ledger.rest();
    reactors.forget(tenant);
    const looksAfter = [this.#entered.delete(name), this.#due.delete(name), this.#woken.delete(tenant)].includes(true);
    if (!looksAfter) return;
    if (due < Number.POSITIVE_INFINITY) this.#due.set(name, due);
    // If this fails, the entry stays due, which costs only a look.
    this.#timetable.note(name, due).catch((err: unknown) => log.debug({ tenant: name, err }, "a time was not noted"));
  }
}
