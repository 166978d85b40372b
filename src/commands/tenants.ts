import type { EventData } from "../events/index.js";
import { ledgerFacts, onlyRow, type TenantEntry } from "../projections/ledger.js";
import { required } from "../projections/table.js";
import { accept, type Decider, reply } from "./decision.js";

export function createLedger(data: EventData<"LedgerCreated">): Decider<void> {
  return (state) => accept(state.ledger.get(onlyRow) ? [] : [{ type: "LedgerCreated", data }], () => undefined);
}

export function registerTenant(data: EventData<"TenantCreated">): Decider<{ tenant: TenantEntry; created: boolean }> {
  return (state) => {
    const tenant = state.tenants.get(data.name);
    if (tenant !== undefined) return reply({ tenant, created: false });
    return accept([{ type: "TenantCreated", data }], (after) => ({
      tenant: required(after.tenants, data.name),
      created: true,
    }));
  };
}

type Restored = EventData<"LedgerRestored">;

/** The new epoch is above any that the restoring node knows of, which is what makes other nodes accept it. */
export function recordRestore(
  data: Omit<Restored, "epoch" | "origin">,
  originFor: (epoch: number) => Restored["origin"],
): Decider<void> {
  return (state) => {
    const epoch = Math.max(ledgerFacts(state).epoch, data.abandoned?.epoch ?? 0) + 1;
    return accept([{ type: "LedgerRestored", data: { epoch, ...data, origin: originFor(epoch) } }], () => undefined);
  };
}

/** Answers whether anything changed. */
export function suspendTenant(reason: string | undefined): Decider<boolean> {
  return (state) =>
    ledgerFacts(state).suspended ? reply(false) : accept([{ type: "TenantSuspended", data: { reason } }], () => true);
}

export const resumeTenant: Decider<boolean> = (state) =>
  ledgerFacts(state).suspended ? accept([{ type: "TenantResumed", data: {} }], () => true) : reply(false);
