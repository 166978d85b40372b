import type { Logger } from "pino";
import { recordDestruction, versionOf } from "../../commands/leases/lifecycle.js";
import { managerOf, sourceFor } from "../../commands/leases/sources.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { straysPerEventMax } from "../../events/leases.js";
import { isClosed, type Lease, type LeaseServer } from "../../projections/leases.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { State } from "../../projections/state.js";
import { rows } from "../../projections/table.js";
import type { Metrics } from "../../runtime/metrics.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { chunksOf } from "../../system/chunks.js";
import { type Reach, reachesOf, serverOf } from "./managers.js";
import type { Target } from "./source-kind.js";
import type { Sources } from "./sources.js";

const sweepEveryMs = 5 * 60_000;
const retryMsMin = 1000;

interface SweepingOptions {
  readonly sources: Sources;
  readonly metrics: Pick<Metrics, "leases" | "reactorFailures">;
  readonly log: Logger;
}

function leaseNamed(state: State, name: string): Lease | undefined {
  return state.leases.get(state.leaseNames.get(name) ?? "");
}

async function straysAt(tenant: Tenant, { recall, manager }: Reach): Promise<Target[]> {
  const found = await recall.list(manager, tenant);
  // An intent is durable before its credential exists, so state that is read after the listing knows every live one.
  const suspects = await tenant.ledger.read((state) =>
    found.filter(({ name }) => {
      const lease = leaseNamed(state, name);
      return lease === undefined || isClosed(lease);
    }),
  );
  if (suspects.length === 0) return [];
  // One that was revoked in the usual way since the listing is no stray.
  const remaining = new Set((await recall.list(manager, tenant)).map(({ name }) => name));
  return suspects.filter(({ name }) => remaining.has(name));
}

/**
 * Destroys this ledger's credentials that no lease accounts for: those of a history that a restore gave up, and those
 * that a server got back from its own backup.
 */
export class Sweeping implements Reactor {
  readonly name = "lease_sweep";
  readonly scope = "node";
  readonly #options: SweepingOptions;
  readonly #scheduleOf = perTenant(() => ({ nextAt: 0, epoch: 0, failures: 0, recorded: new Set<string>() }));

  constructor(options: SweepingOptions) {
    this.#options = options;
  }

  backlog(tenant: Tenant, now: number): number {
    const { nextAt, epoch } = this.#scheduleOf(tenant);
    return Number(now >= nextAt || epoch !== ledgerFacts(tenant.ledger.state).epoch);
  }

  /** A tenant is swept when it is opened and while it stays open. Only a sweep that failed wakes it for another. */
  nextJobAt(tenant: Tenant, now: number): number {
    const { nextAt, failures } = this.#scheduleOf(tenant);
    return this.backlog(tenant, now) > 0 ? now : failures > 0 ? nextAt : Number.POSITIVE_INFINITY;
  }

  async work(tenant: Tenant): Promise<void> {
    const { metrics, log } = this.#options;
    const schedule = this.#scheduleOf(tenant);
    const { epoch } = ledgerFacts(tenant.ledger.state);
    const sweeps = (await this.#serversOf(tenant)).map((recorded) =>
      this.#sweep(tenant, recorded).catch(({ message }: Error) => {
        metrics.reactorFailures.inc({ reactor: this.name });
        log.warn({ tenant: tenant.name, server: recorded.server, cause: message }, "a source could not be swept");
        return "failed";
      }),
    );
    schedule.failures = (await Promise.all(sweeps)).includes("failed") ? schedule.failures + 1 : 0;
    const waitMs = schedule.failures === 0 ? sweepEveryMs : Math.min(retryMsMin * 2 ** schedule.failures, sweepEveryMs);
    Object.assign(schedule, { epoch, nextAt: tenant.clock() + waitMs });
  }

  /** A restore may have lost every lease of a source, so after one the sources' own servers count too. */
  async #serversOf(tenant: Tenant): Promise<LeaseServer[]> {
    const { sources } = this.#options;
    const { state } = tenant.ledger;
    const servers = rows(state.leaseServers);
    for (const { name: stack, sources: declared } of ledgerFacts(state).epoch > 1 ? catalogueOf(state).stacks : []) {
      for (const source of declared.values()) {
        const chosen = managerOf(state, stack, source);
        const manager = chosen && (await sources.open(tenant, chosen));
        const recall = manager && (await sources.issuer(source.kind)).recall;
        const server = manager && recall && serverOf(recall, manager);
        const isKnown = (other: LeaseServer): boolean =>
          other.server === server && other.manager.value.id === chosen?.manager.value.id;
        if (chosen && server && !servers.some(isKnown))
          servers.push({ ...chosen, kind: source.kind, stack, source: source.name, server });
      }
    }
    return servers;
  }

  async #sweep(tenant: Tenant, recorded: LeaseServer): Promise<void> {
    const failures: unknown[] = [];
    for (const reach of await reachesOf(this.#options.sources, tenant, recorded)) {
      try {
        return await this.#sweepAs(tenant, recorded, reach);
      } catch (error) {
        failures.push(error);
      }
    }
    // A server that no source leads to any more may well have been shut down, which is no fault to report for good.
    if (failures.length > 0 && (await this.#isInUse(tenant, recorded))) throw failures[0];
  }

  async #isInUse(tenant: Tenant, { kind, stack, source, server }: LeaseServer): Promise<boolean> {
    const { sources } = this.#options;
    const { state } = tenant.ledger;
    const chosen = managerOf(state, stack, sourceFor(state, stack, source));
    const [manager, { recall }] = [chosen && (await sources.open(tenant, chosen)), await sources.issuer(kind)];
    return manager !== undefined && recall !== undefined && serverOf(recall, manager) === server;
  }

  async #sweepAs(tenant: Tenant, { kind, server }: LeaseServer, reach: Reach): Promise<void> {
    const { recall, manager, version } = reach;
    const { ledger } = tenant;
    const record = (strays: string[], remaining = 0): Promise<void> =>
      ledger.record(ledger.ownCaller(), {
        type: "SourceSwept",
        data: { kind, server, manager: versionOf(version), strays, ...(remaining > 0 && { remaining }) },
      });
    const strays = await straysAt(tenant, reach);
    const { recorded } = this.#scheduleOf(tenant);
    if (strays.length === 0 && !recorded.has(manager.id)) await record([]);
    // The audit waits for a sweep that leaves nothing, so one that does not finish is followed by another record.
    recorded.delete(manager.id);

    let remaining = strays.length;
    let stuck: Error | undefined;
    for (const batch of chunksOf(strays, straysPerEventMax)) {
      const failures = await recall.destroy(manager, batch);
      const gone = batch.map(({ name }) => name).filter((name) => !failures.has(name));
      remaining -= gone.length;
      await record(gone, remaining);
      const writtenOff = gone
        .flatMap((name) => leaseNamed(ledger.state, name) ?? [])
        .filter(({ state }) => state === "written_off");
      await Promise.all(writtenOff.map(({ id }) => ledger.submit(ledger.ownCaller(), recordDestruction(id, version))));
      this.#options.metrics.leases.inc({ outcome: "swept" }, gone.length);
      stuck ??= [...failures.values()][0];
    }
    if (stuck !== undefined) throw stuck;
    recorded.add(manager.id);
  }
}
