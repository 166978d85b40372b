import type { Logger } from "pino";
import type { Tenant } from "./tenant.js";

const turnMs = 250;
const retryMsMax = 8000;
/** A node waits up to this many turns before it takes a job that any node could do. */
const yieldedTurnsMax = 3;
/** Asking a ledger what time has made due reads its state file, so idle ones take turns, this many at a time. */
const idleTenantsPerTurnMax = 50;
/** An idle ledger with nothing due for this long is not asked again until then, unless it grows. */
const lookAheadMs = 10_000;
/** A backlog is counted no further. */
const backlogCountedMax = 1000;
/** Nothing is put off for longer: 34 years. */
const horizonMs = 2 ** 40;

/** Work that follows from what a ledger holds, and that no request waits for. */
export interface Reactor {
  readonly name: string;
  /** `ledger` work is read from the state, so it survives a crash and any node may do it. `node` work is this node's own. */
  readonly scope: "ledger" | "node";
  /** A node on which this fails is not ready. */
  readonly vital?: boolean;
  /** How many jobs are due. It need not count past `max`. `now` may be in the future, so asking must change nothing. */
  backlog(tenant: Tenant, now: number, max: number): number;
  /**
   * When a tenant that rests must be awake again, for a reactor whose backlog does not tell: one that works in the
   * background, or backs off by itself. It is `now` while a job is under way or unfinished.
   */
  nextJobAt?(tenant: Tenant, now: number): number;
  /** Does the jobs that are due, and records that. A job may be done more than once. */
  work(tenant: Tenant): Promise<void>;
}

export interface ReactorOptions {
  readonly tenants: () => readonly Tenant[];
  /** Whether other nodes work on the same ledgers. */
  readonly shared: boolean;
  readonly log: Logger;
  readonly failed: (reactor: Reactor) => void;
}

/** How one reactor stands with one tenant. */
interface Progress {
  working?: Promise<void> | undefined;
  failures: number;
  /** Undefined until there is a job. */
  startAt?: number | undefined;
  /** The ledger's size when it last had no job. */
  idleAtSize?: number | undefined;
  /** At that size, it has no job before this time. */
  idleUntil?: number | undefined;
}

function idleUntil(reactor: Reactor, tenant: Tenant): number | undefined {
  const time = tenant.clock() + lookAheadMs;
  return reactor.nextJobAt || reactor.backlog(tenant, time, 1) > 0 ? undefined : time;
}

/** Runs each reactor on each tenant by itself, so that one that is slow or failing holds up no other. */
export class ReactorLoop {
  readonly #options: ReactorOptions;
  readonly #progress = new Map<Reactor, Map<Tenant, Progress>>();
  #timer: NodeJS.Timeout | undefined;
  #turns = 0;

  constructor(options: ReactorOptions) {
    this.#options = options;
  }

  start(reactors: readonly Reactor[]): void {
    for (const reactor of reactors) this.#progress.set(reactor, new Map());
    this.#timer = setInterval(() => this.#turn(), turnMs).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all([...this.#progress.values()].flatMap((each) => [...each.values()].map(({ working }) => working)));
  }

  /** The reactors whose last attempt failed, on any tenant. */
  get failing(): Reactor[] {
    const fails = ([{ ledger }, { failures }]: [Tenant, Progress]): boolean => failures > 0 && !ledger.fault;
    return [...this.#progress].flatMap(([reactor, each]) => ([...each].some(fails) ? reactor : []));
  }

  /**
   * When the tenant's next job is due, if its ledger gets no new event: never later, and under a turn earlier.
   * It is `now` while one is under way, or is one that only this node knows of.
   */
  nextDue(tenant: Tenant, now: number): number {
    let due = Number.POSITIVE_INFINITY;
    for (const [reactor, each] of this.#progress) {
      if (each.get(tenant)?.working !== undefined) return now;
      if (reactor.nextJobAt !== undefined) {
        due = Math.min(due, reactor.nextJobAt(tenant, now));
        continue;
      }
      const dueBy = (time: number): boolean => reactor.backlog(tenant, time, 1) > 0;
      let [early, late] = [now, Math.min(due, now + horizonMs)];
      if (!dueBy(late)) continue;
      if (reactor.scope === "node" || dueBy(now)) return now;
      while (late - early > turnMs) {
        const middle = Math.floor((early + late) / 2);
        if (dueBy(middle)) late = middle;
        else early = middle;
      }
      due = early;
    }
    return due;
  }

  forget(tenant: Tenant): void {
    for (const each of this.#progress.values()) each.delete(tenant);
  }

  /** The jobs that are due, by reactor. */
  backlogs(): [Reactor, number][] {
    const tenants = this.#options.tenants().filter(({ ledger }) => ledger.fault === undefined);
    return [...this.#progress.keys()].map((reactor) => [
      reactor,
      tenants.reduce((sum, tenant) => sum + reactor.backlog(tenant, tenant.clock(), backlogCountedMax), 0),
    ]);
  }

  #turn(): void {
    const tenants = this.#options.tenants();
    const groups = Math.ceil(tenants.length / idleTenantsPerTurnMax);
    const group = this.#turns++ % groups;
    for (const [index, tenant] of tenants.entries()) {
      if (tenant.ledger.fault !== undefined) continue;
      for (const [reactor, each] of this.#progress) {
        const progress = each.get(tenant) ?? { failures: 0 };
        each.set(tenant, progress);
        const idle = reactor.scope === "ledger" && progress.idleAtSize === tenant.ledger.size;
        if (idle && (index % groups !== group || tenant.clock() < (progress.idleUntil ?? 0))) continue;
        try {
          progress.idleUntil = idle ? idleUntil(reactor, tenant) : undefined;
          if (progress.idleUntil !== undefined) continue;
          this.#advance(reactor, tenant, progress);
        } catch (error) {
          this.#fail(reactor, tenant, progress, error);
        }
      }
    }
  }

  #advance(reactor: Reactor, tenant: Tenant, progress: Progress): void {
    const now = performance.now();
    if (progress.working !== undefined || now < (progress.startAt ?? 0)) return;
    if (reactor.backlog(tenant, tenant.clock(), 1) === 0) {
      Object.assign(progress, { failures: 0, startAt: undefined, idleAtSize: tenant.ledger.size });
      return;
    }
    progress.idleAtSize = undefined;
    // Nodes wait for different times, so most find that the first has done the job, and do not race it for the commit.
    const yields = this.#options.shared && reactor.scope === "ledger";
    progress.startAt ??= now + (yields ? Math.floor(Math.random() * (yieldedTurnsMax + 1)) * turnMs : 0);
    if (now < progress.startAt) return;
    progress.working = reactor
      .work(tenant)
      .then(
        () => void Object.assign(progress, { failures: 0, startAt: undefined }),
        (error: unknown) => this.#fail(reactor, tenant, progress, error),
      )
      .finally(() => {
        progress.working = undefined;
      });
  }

  #fail(reactor: Reactor, tenant: Tenant, progress: Progress, error: unknown): void {
    progress.startAt = performance.now() + Math.min(turnMs * 2 ** progress.failures++, retryMsMax);
    this.#options.failed(reactor);
    this.#options.log.warn(
      { tenant: tenant.name, reactor: reactor.name, err: error },
      "a reactor failed, and will try again",
    );
  }
}
