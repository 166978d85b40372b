import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { type Decider, isoTime } from "../../commands/decision.js";
import {
  abandonLease,
  type LeaseIntent,
  recordFailure,
  recordIssue,
  requestLease,
  versionOf,
} from "../../commands/leases/lifecycle.js";
import { editedSinceApproval, managerOf, sourceFor } from "../../commands/leases/sources.js";
import { leaseTextBytesMax } from "../../events/leases.js";
import { appStack } from "../../events/names.js";
import { shortened } from "../../events/shortened.js";
import type { Caller } from "../../ledger/batch.js";
import { Refused } from "../../ledger/errors.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { issueMsMax, type Lease } from "../../projections/leases.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import type { Metrics } from "../../runtime/metrics.js";
import type { Tenant } from "../../runtime/tenant.js";
import { newId } from "../../system/ids.js";
import { type Issuer, type Order, SourceError } from "./source-kind.js";
import type { Sources } from "./sources.js";

const waitStepMs = 20;

/** Unlike other outages, its cause is told to the work: whoever runs that is the first to meet a source's mistake. */
export class LeaseUnavailable extends Refused {
  constructor(source: string, cause: string) {
    super("unavailable", `the lease ${source} could not be made: ${cause}`);
  }
}

/** An opening that would be allowed, but for leases that its grant does not hold yet. */
export interface Wanting {
  readonly tenant: Tenant;
  readonly caller: Caller;
  readonly grant: string;
  readonly opening: Decider<{ readonly status: string }>;
  /** Collects the ids of the leases that were made for it. */
  readonly made: string[];
}

interface IssuingOptions {
  readonly sources: Sources;
  /** Whether other nodes work on the same ledgers. */
  readonly shared: boolean;
  readonly metrics: Pick<Metrics, "leases">;
  readonly log: Logger;
}

function personBehind(state: State, { identity, parent }: RunGrant): string | undefined {
  if (identity !== undefined || parent === undefined) return identity?.person;
  return personBehind(state, required(state.runGrants, parent));
}

/** Makes leases. Only the request that records a lease's intent makes its credential, and any others wait for it. */
export class Issuing {
  readonly #options: IssuingOptions;
  /** The ids of the leases that requests on this node are making. */
  readonly #making = new Set<string>();

  constructor(options: IssuingOptions) {
    this.#options = options;
  }

  /** Resolves once the opening is worth deciding again. */
  async obtain(wanting: Wanting, sources: readonly string[]): Promise<void> {
    const outcomes = await Promise.allSettled(
      sources.map((source) =>
        this.#obtain(wanting, source).catch((error: unknown) => {
          throw error instanceof SourceError ? new LeaseUnavailable(source, error.message) : error;
        }),
      ),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  /** Gives up those of an opening's new leases that were not handed over. If that fails, they end with their grant. */
  async giveUp({ ledger }: Tenant, { actor, rid }: Caller, made: readonly string[]): Promise<void> {
    const unused = made.filter((id) => ledger.state.leases.get(id)?.handedOverAt === undefined);
    const caller: Caller = { actor, rid, purpose: { verb: "record" } };
    await Promise.allSettled(unused.map((id) => ledger.submit(caller, abandonLease(id, "unused"))));
  }

  async #obtain(wanting: Wanting, source: string): Promise<void> {
    const { tenant, caller, opening } = wanting;
    const planned = await this.#plan(wanting, source);
    if (planned === undefined) return;
    const { lease: id } = planned.order;
    this.#making.add(id);
    try {
      const lease = await tenant.ledger.submit(caller, requestLease(planned.intent, opening));
      if (lease?.id === id) await this.#make(wanting, planned.issuer, planned.order);
      else if (lease?.state === "issuing") await this.#await(wanting, lease);
      else if (lease?.fault !== undefined) throw new SourceError(lease.fault);
    } finally {
      this.#making.delete(id);
    }
  }

  /** Undefined if the source has just been removed. */
  async #plan(
    { tenant, grant: id }: Wanting,
    name: string,
  ): Promise<{ issuer: Issuer; order: Order<unknown>; intent: LeaseIntent } | undefined> {
    const { sources } = this.#options;
    const { state } = tenant.ledger;
    const grant = required(state.runGrants, id);
    const stack = appStack(grant.stack);
    const source = sourceFor(state, stack, name);
    if (source === undefined) return undefined;
    if (editedSinceApproval(grant, source))
      throw new SourceError(
        "its source was edited after this run was approved; start the run again, for a new approval",
      );
    const chosen = managerOf(state, stack, source);
    const manager = chosen && (await sources.open(tenant, chosen));
    if (source.manager !== undefined && manager === undefined) {
      throw new SourceError(`its manager is not stored; run: txco secrets set ${source.manager} --stack ${stack}`);
    }
    const [kind, issuer] = [sources.kind(source.kind), await sources.issuer(source.kind)];
    const { success, data: settings } = kind.settings.safeParse(source.settings);
    if (!success) throw new SourceError("its file is not valid; see why with: txco lint");

    const order = { tenant, lease: newId("lse"), grant, person: personBehind(state, grant), settings, manager };
    const data: LeaseIntent["data"] = {
      lease: order.lease,
      grant: id,
      principal: grant.principal,
      run: grant.run,
      source: name,
      name: issuer.nameOf(order),
      stack,
      kind: kind.name,
      access: shortened(kind.access(settings), leaseTextBytesMax),
      recallable: issuer.recall !== undefined,
      server: manager && issuer.recall?.serverOf(manager),
      manager: chosen && versionOf(chosen.manager),
      limited: chosen?.limited,
    };
    return { issuer, order, intent: { data, sourceHash: source.hash } };
  }

  async #make({ tenant, caller, made }: Wanting, issuer: Issuer, order: Order<unknown>): Promise<void> {
    const { metrics, log } = this.#options;
    const { ledger, values } = tenant;
    const id = order.lease;
    const isWanted = (): Promise<boolean> => ledger.read((state) => state.leases.get(id)?.state === "issuing");
    const credential = await issuer.issue(order, isWanted).catch(async (error: unknown) => {
      const known = error instanceof SourceError ? error : undefined;
      if (known === undefined) log.error({ rid: caller.rid, err: error }, "a source failed unexpectedly");
      const fault = known?.message ?? "its source failed unexpectedly; see the log";
      const wanted = await isWanted();
      await ledger.submit(caller, recordFailure(id, fault, issuer.recall !== undefined && (known?.mayExist ?? true)));
      // If its grant has ended meanwhile, deciding the opening again records the refusal.
      if (!wanted) return undefined;
      metrics.leases.inc({ outcome: "failed" });
      throw new SourceError(fault);
    });
    if (credential === undefined) return;

    const sealed = values.seal(credential.value);
    const issue = {
      value: sealed.ref,
      fingerprint: values.fingerprint(credential.secret),
      expires_at: isoTime(credential.expiresAt),
      handle: credential.handle,
    };
    if (!(await ledger.submit(caller, recordIssue(id, issue), [sealed]))) return;
    made.push(id);
    metrics.leases.inc({ outcome: "issued" });
  }

  /** Waits for another request to make a lease, and gives the lease up if that request has died. */
  async #await({ tenant: { ledger, clock }, caller }: Wanting, { id, requestedAt }: Lease): Promise<void> {
    const deadline = performance.now() + Math.min(issueMsMax, requestedAt + issueMsMax - clock());
    const mayBeAlive = (): boolean => (this.#options.shared || this.#making.has(id)) && performance.now() < deadline;
    const current = (): Lease | undefined => ledger.state.leases.get(id);
    while (current()?.state === "issuing" && mayBeAlive()) await sleep(waitStepMs);
    if (current()?.state === "issuing") await ledger.submit(caller, abandonLease(id, "interrupted"));
    const fault = current()?.fault;
    if (fault !== undefined) throw new SourceError(fault);
  }
}
