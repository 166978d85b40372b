import { continueRevocation, isSuspect, startRevocation } from "../../commands/grants/bulk-revocation.js";
import type { Suspect } from "../../events/grants/grants.js";
import type { LedgerEvent } from "../../events/index.js";
import { type Revocation, revocationsUnderWay } from "../../projections/grants/revocations.js";
import { required } from "../../projections/table.js";
import type { OpContext, Requester } from "../../runtime/op.js";
import { nextSlice } from "../../runtime/pace.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { newId } from "../../system/ids.js";
import { type RunGrantView, runGrantView } from "./run-grant-view.js";

/** The request that started a revocation has this long to finish it, before every node lends a hand. */
const headStartMs = 10_000;

const sweptHere = perTenant(() => new Set<string>());

/** The steps are in the name of whoever started it, whatever has become of their authority. */
async function sweep(tenant: Tenant, { id, actor, rid }: Revocation, stopping?: AbortSignal): Promise<void> {
  sweptHere(tenant).add(id);
  try {
    let after: string | undefined;
    do {
      await nextSlice();
      after = await tenant.ledger.submit({ actor, rid, purpose: { verb: "record" } }, continueRevocation(id, after));
    } while (after !== undefined && !stopping?.aborted);
  } finally {
    sweptHere(tenant).delete(id);
  }
}

/** Resolves once the bulk revocations that this request started have finished. */
export async function finishRevocations({ tenant, caller }: Requester): Promise<void> {
  for (const revocation of revocationsUnderWay(tenant.ledger.state))
    if (revocation.rid === caller.rid) await sweep(tenant, revocation);
}

/** Revokes the live grants that match, and answers them. */
export async function contain(context: OpContext, suspect: Suspect): Promise<RunGrantView[]> {
  const { name, ledger } = context.tenant;
  const id = newId("rvk");
  const revoked = new Map<string, RunGrantView>();
  let underWay = false;
  // A grant that is used meanwhile is ended by that use, and another node may take steps too. All pass through here.
  const collect = (events: readonly LedgerEvent[]): void => {
    for (const { type, data } of events) {
      if (type === "BulkRevocationStarted" || type === "BulkRevocationFinished") {
        if (data.revocation === id) underWay = type === "BulkRevocationStarted";
      } else if (underWay && type === "RunGrantRevoked") {
        const grant = required(ledger.state.runGrants, data.grant);
        if (isSuspect(ledger.state, grant, suspect)) revoked.set(grant.id, runGrantView(name, grant));
      }
    }
  };
  ledger.on("commit", collect);
  try {
    await context.submit(startRevocation(id, suspect));
    await finishRevocations(context);
    return [...revoked.values()];
  } finally {
    ledger.off("commit", collect);
  }
}

/** Finishes the revocations that a crash or an outage cut short. Their grants have been refused all along. */
export function revocationReactor(stopping: AbortSignal): Reactor {
  const abandoned = (tenant: Tenant, now: number): Revocation[] =>
    revocationsUnderWay(tenant.ledger.state).filter(
      ({ id, startedAt }) => now >= startedAt + headStartMs && !sweptHere(tenant).has(id),
    );
  return {
    name: "revocations",
    scope: "ledger",
    backlog: (tenant, now) => abandoned(tenant, now).length,
    async work(tenant) {
      for (const revocation of abandoned(tenant, tenant.clock())) await sweep(tenant, revocation, stopping);
    },
  };
}
