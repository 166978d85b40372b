import type { Ledger } from "../ledger/ledger.js";
import { SealedValues } from "../ledger/sealed-values.js";
import { Slots } from "../ledger/slots.js";

/** One tenant's ledger on this node, with the values sealed beside it. */
export class Tenant {
  readonly name: string;
  readonly ledger: Ledger;
  readonly values: SealedValues;
  readonly slots: Slots;
  readonly clock: () => number;

  constructor(ledger: Ledger, clock: () => number) {
    this.name = ledger.tenant;
    this.ledger = ledger;
    this.values = new SealedValues(ledger);
    this.slots = new Slots(ledger, clock);
    this.clock = clock;
  }
}

/** What a feature keeps in memory for each tenant. It is made when it is first needed, and may go while the tenant rests. */
export function perTenant<Kept>(make: (tenant: Tenant) => Kept): (tenant: Tenant) => Kept {
  const byTenant = new WeakMap<Tenant, Kept>();
  return (tenant) => {
    const kept = byTenant.get(tenant) ?? make(tenant);
    byTenant.set(tenant, kept);
    return kept;
  };
}
