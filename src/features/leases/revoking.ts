import type { Logger } from "pino";
import { isoTime } from "../../commands/decision.js";
import { abandonLease, recordDestruction, recordExtension, recordLapse } from "../../commands/leases/lifecycle.js";
import type { EventType } from "../../events/index.js";
import { dueAt, type Lease, type LeaseServer, laneOf } from "../../projections/leases.js";
import type { State } from "../../projections/state.js";
import { required, rows, under } from "../../projections/table.js";
import type { Metrics } from "../../runtime/metrics.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { candidatesFor, type Reach, reachesOf } from "./managers.js";
import { type Failures, SourceError } from "./source-kind.js";
import type { Sources } from "./sources.js";

const leasesPerBatchMax = 50;
/** So that one role that is slow to go does not hold up the others of its server. */
const batchesPerLaneMax = 3;
const retryMsMin = 100;
/** A server that comes back is noticed within this. */
const outageRetryMsMax = 1000;
const refusalRetryMsMax = 8000;

const endingTypes: ReadonlySet<EventType> = new Set([
  "RunGrantClosed",
  "RunGrantRevoked",
  "RunGrantExpired",
  "CredentialRevoked",
  "SecretRevoked",
  "LeaseAbandoned",
]);

interface RevokingOptions {
  readonly sources: Sources;
  readonly shared: boolean;
  readonly metrics: Pick<Metrics, "leases" | "reactorFailures">;
  readonly log: Logger;
  readonly stopping: AbortSignal;
}

/** Why a lease's last attempt on this node failed, and when it gets another. */
interface Retry {
  readonly problem: string;
  readonly attempts: number;
  readonly retryAt: number;
  /** A new manager is worth trying at once. */
  readonly managers: string;
}

interface Lane {
  batches: number;
  readonly busy: Set<string>;
  readonly failed: Map<string, Retry>;
  /** Set while the server cannot be reached at all. */
  outage?: Retry | undefined;
}

/** The first lease of each lane that has work, now or later. */
function* laneHeads(state: State): Generator<Lease> {
  for (let after: string | undefined; ; ) {
    const [id] = rows(state.dueLeases, { after, limit: 1 });
    if (id === undefined) return;
    const head = required(state.leases, id);
    yield head;
    after = `${under(laneOf(head))}~`;
  }
}

function dueIn(state: State, lane: string, now: number, limit: number): Lease[] {
  return rows(state.dueLeases, { prefix: under(lane), limit })
    .map((id) => required(state.leases, id))
    .filter((lease) => (dueAt(lease) ?? now) <= now);
}

function recordedServer({ kind, stack, source, limited, server, manager }: Lease): LeaseServer | undefined {
  return server === undefined || manager === undefined ? undefined : { kind, stack, source, limited, server, manager };
}

/**
 * Destroys the credentials of grants that have ended, and extends those of renewed ones. Each server has a lane of its
 * own, which the reactor starts and does not wait for, so that one that hangs delays no other. No node claims a lease:
 * the claim could fall to a node that cannot reach the server, and the work is safe to do twice.
 */
export class Revoking implements Reactor {
  readonly name = "leases";
  readonly scope = "ledger";
  readonly #options: RevokingOptions;
  readonly #lanesOf = perTenant((tenant) => {
    this.#watch(tenant);
    return new Map<string, Lane>();
  });

  constructor(options: RevokingOptions) {
    this.#options = options;
  }

  backlog(tenant: Tenant, now: number, max: number): number {
    const { state } = tenant.ledger;
    const lanes = this.#lanesOf(tenant);
    const heads = [...laneHeads(state)].map(laneOf);
    for (const [key, lane] of lanes) if (lane.batches === 0 && !heads.includes(key)) lanes.delete(key);
    return heads.reduce((sum, lane) => sum + (sum < max ? dueIn(state, lane, now, max - sum).length : 0), 0);
  }

  async work(tenant: Tenant): Promise<void> {
    if (this.#options.stopping.aborted || tenant.ledger.fault !== undefined) return;
    for (const head of [...laneHeads(tenant.ledger.state)]) this.#advance(tenant, head);
  }

  /** Why this node has not been able to revoke or extend a lease, if it has tried. */
  problemOf(tenant: Tenant, lease: Lease): string | undefined {
    const lane = dueAt(lease) === undefined ? undefined : this.#lanesOf(tenant).get(laneOf(lease));
    return (lane?.outage ?? lane?.failed.get(lease.id))?.problem;
  }

  /** A node does not wait for its turn where no other could be racing it, or where it has waited once already. */
  #watch(tenant: Tenant): void {
    const { ledger } = tenant;
    const node = ledger.ownCaller().actor.id;
    ledger.on("folded", (events) => {
      if (events.some(({ type, actor }) => endingTypes.has(type) && (!this.#options.shared || actor.id === node)))
        this.#soon(tenant);
    });
  }

  #soon(tenant: Tenant): void {
    setImmediate(() => {
      this.work(tenant).catch((error: unknown) => this.#options.log.warn({ err: error }, "leases could not be read"));
    });
  }

  #advance(tenant: Tenant, head: Lease): void {
    const { state } = tenant.ledger;
    const [key, lanes] = [laneOf(head), this.#lanesOf(tenant)];
    const lane: Lane = lanes.get(key) ?? { batches: 0, busy: new Set(), failed: new Map() };
    lanes.set(key, lane);
    const recorded = recordedServer(head);
    const managers = (recorded ? candidatesFor(state, recorded) : []).map(({ manager }) => manager.value.id).join();
    const waits = (retry: Retry | undefined): boolean =>
      retry?.managers === managers && performance.now() < retry.retryAt;

    while (lane.batches < (lane.outage ? 1 : batchesPerLaneMax) && !waits(lane.outage)) {
      const batch = dueIn(state, key, tenant.clock(), leasesPerBatchMax + lane.busy.size + lane.failed.size)
        .filter(({ id }) => !lane.busy.has(id) && !waits(lane.failed.get(id)))
        .slice(0, leasesPerBatchMax);
      if (batch.length === 0) return;
      void this.#run(tenant, lane, batch, managers);
    }
  }

  async #run(tenant: Tenant, lane: Lane, batch: readonly Lease[], managers: string): Promise<void> {
    lane.batches += 1;
    for (const { id } of batch) lane.busy.add(id);
    try {
      const failures = await this.#settle(tenant, batch);
      lane.outage = undefined;
      for (const lease of batch) {
        const error = failures.get(lease.name);
        if (error === undefined) lane.failed.delete(lease.id);
        else lane.failed.set(lease.id, this.#retryAfter(tenant, lease, error, lane.failed.get(lease.id), managers));
      }
    } catch (error) {
      lane.outage = this.#retryAfter(tenant, batch[0], error as Error, lane.outage, managers);
    } finally {
      lane.batches -= 1;
      for (const { id } of batch) lane.busy.delete(id);
      this.#soon(tenant);
    }
  }

  #retryAfter(
    tenant: Tenant,
    lease: Lease | undefined,
    error: Error,
    last: Retry | undefined,
    managers: string,
  ): Retry {
    const { metrics, log, stopping } = this.#options;
    const { message: problem } = error;
    metrics.reactorFailures.inc({ reactor: this.name });
    if (problem !== last?.problem && !stopping.aborted) {
      const facts = { tenant: tenant.name, lease: lease?.id, server: lease?.server, cause: problem };
      log.warn(facts, "a lease could not be revoked or extended, and will be tried again");
    }
    const attempts = (last?.attempts ?? 0) + 1;
    const waitMsMax = error instanceof SourceError && error.refused ? refusalRetryMsMax : outageRetryMsMax;
    return {
      problem,
      attempts,
      managers,
      retryAt: performance.now() + Math.min(retryMsMin * 2 ** attempts, waitMsMax),
    };
  }

  async #settle(tenant: Tenant, batch: readonly Lease[]): Promise<Failures> {
    const { ledger } = tenant;
    const caller = ledger.ownCaller();
    const count = (done: boolean): void => this.#options.metrics.leases.inc({ outcome: "revoked" }, Number(done));
    const local = batch.filter(({ state, recallable }) => state === "issuing" || !recallable);
    await Promise.all(
      local.map(({ id, state }) =>
        state === "issuing"
          ? ledger.submit(caller, abandonLease(id, "interrupted"))
          : ledger.submit(caller, recordLapse(id)).then(count),
      ),
    );
    const remote = (wanted: Lease["state"]): Lease[] =>
      batch.filter(({ state, recallable }) => recallable && state === wanted);
    const undestroyed = await this.#atServer(tenant, remote("revoking"), {
      ask: ({ recall, manager }, leases) =>
        recall.destroy(
          manager,
          leases.map(({ name, issued }) => ({ name, handle: issued?.handle })),
        ),
      record: ({ id }, { version }) => ledger.submit(caller, recordDestruction(id, version)).then(count),
    });
    const unextended = await this.#atServer(tenant, remote("live"), {
      ask: ({ recall, manager }, leases) =>
        recall.extend(
          manager,
          leases.map(({ name, extendTo = 0 }) => ({ name, expiresAt: extendTo })),
        ),
      record: ({ id, extendTo = 0 }, { version }) =>
        ledger.submit(caller, recordExtension(id, isoTime(extendTo), version)),
    });
    return new Map([...undestroyed, ...unextended]);
  }

  /** Gives each manager that leads to the leases' server what those before it could not do. It throws if none got in. */
  async #atServer(
    tenant: Tenant,
    leases: readonly Lease[],
    job: {
      ask(reach: Reach, leases: readonly Lease[]): Promise<Failures>;
      record(lease: Lease, reach: Reach): Promise<unknown>;
    },
  ): Promise<Failures> {
    const recorded = leases[0] && recordedServer(leases[0]);
    if (recorded === undefined) return new Map();
    let left = leases;
    let failures: Failures | undefined;
    let shutOut: unknown;
    for (const reach of await reachesOf(this.#options.sources, tenant, recorded)) {
      const outcome = await job.ask(reach, left).catch((error: unknown) => {
        shutOut ??= error;
      });
      if (!outcome) continue;
      await Promise.all(left.flatMap((lease) => (outcome.has(lease.name) ? [] : job.record(lease, reach))));
      [failures, left] = [outcome, left.filter(({ name }) => outcome.has(name))];
      if (left.length === 0) break;
    }
    if (failures !== undefined) return failures;
    throw shutOut ?? new SourceError(`no manager leads to ${recorded.server}; store one as ${recorded.manager.name}`);
  }
}
