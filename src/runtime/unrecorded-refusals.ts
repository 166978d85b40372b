import { LRUCache } from "lru-cache";
import { isoTime } from "../commands/decision.js";
import { perTenant, type Tenant } from "./tenant.js";

export const unrecordedRefusalsMax = 2000;

export interface RefusalCause {
  readonly reason: string;
  readonly detail: string;
  readonly fix?: string | undefined;
}

export interface UnrecordedRefusal extends RefusalCause {
  readonly at: string;
  /** Of the ledger's last event at that time. */
  readonly position: number;
}

/** A string is the request whose recorded refusal this one repeated. */
export type Remembered = UnrecordedRefusal | string;

/**
 * Why this node refused the latest sign-ins that have no event, by request id. Anyone can send one, so they are kept
 * only in memory, and only so many for each tenant.
 */
export class UnrecordedRefusals {
  readonly #of = perTenant(
    () => new LRUCache<string, Remembered>({ maxSize: unrecordedRefusalsMax, sizeCalculation: () => 1 }),
  );

  remember(tenant: Tenant, rid: string, cause: RefusalCause): void {
    this.#of(tenant).set(rid, { ...cause, at: isoTime(tenant.clock()), position: tenant.ledger.size - 1 });
  }

  repeated(tenant: Tenant, rid: string, firstRid: string): void {
    this.#of(tenant).set(rid, firstRid);
  }

  find(tenant: Tenant, rid: string): Remembered | undefined {
    return this.#of(tenant).get(rid);
  }
}
