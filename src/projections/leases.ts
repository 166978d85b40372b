import type { SealedRef } from "../events/fields.js";
import type { EventData, LedgerEvent } from "../events/index.js";
import type { LedgerRows } from "./ledger.js";
import type { Projection, StateOf, TablesOf } from "./projection.js";
import type { SecretRows } from "./secrets.js";
import { keyOf, required, rows, under } from "./table.js";

/** A lease that is still `issuing` after this long has lost the request that began it. */
export const issueMsMax = 10_000;

export const leaseStates = ["issuing", "live", "revoking", "revoked", "written_off"] as const;

/** One version of the secret with which a source's credentials are made and destroyed. */
export interface ManagerVersion {
  readonly scope: string;
  readonly name: string;
  readonly version: number;
  readonly value: SealedRef;
}

/** A credential made for one run grant. */
export interface Lease extends Omit<EventData<"LeaseRequested">, "lease" | "manager"> {
  readonly id: string;
  readonly state: (typeof leaseStates)[number];
  readonly manager?: ManagerVersion | undefined;
  readonly requestedAt: number;
  /** How many leases of its grant and source in a row, just before it, could not be made. */
  readonly failures: number;
  readonly issued?: { readonly value: SealedRef; readonly expiresAt: number; readonly handle?: string | undefined };
  readonly handedOverAt?: string;
  /** The expiry of the renewed grant, until the credential's own has been moved there. */
  readonly extendTo?: number | undefined;
  readonly end?: LeaseEnd | undefined;
  readonly fault?: string | undefined;
  readonly revokedAt?: string;
}

export interface LeaseEnd {
  readonly cause: "grant_ended" | "manager_revoked" | EventData<"LeaseAbandoned">["cause"];
  readonly position: number;
}

/** A server at which this ledger has made credentials, with the manager that last did. */
export interface LeaseServer extends Pick<Lease, "kind" | "stack" | "source" | "limited"> {
  readonly server: string;
  readonly manager: ManagerVersion;
}

export interface LeaseRows {
  /** By id. */
  leases: Lease;
  /** The id, by the credential's name. */
  leaseNames: string;
  /** The newest lease's id, by run grant and source. */
  grantLeases: string;
  /** The ids of those that are neither revoked nor written off, by the id of their manager's value, and id. */
  openLeases: string;
  /** The ids of those that need work, by `laneOf`, the time from which they do, and id. */
  dueLeases: string;
  /** By kind, server and the manager's name and scope. */
  leaseServers: LeaseServer;
  /** By id: the values of revoked managers, which are erased once their last lease is revoked. */
  deferredErasures: true;
  /** By id: the secret values that someone who is no admin stored. */
  nonAdminValues: true;
}

type State = StateOf<LeaseRows>;
type Tables = TablesOf<LeaseRows>;
type AllTables = TablesOf<LeaseRows & LedgerRows & SecretRows>;

/** The leases of one lane are reached in the same way, so they share the fate of one server. */
export function laneOf({ kind, manager, limited }: Pick<Lease, "kind" | "manager" | "limited">): string {
  return `${kind}/${manager?.value.id ?? ""}/${limited ?? false}`;
}

/** Whether the chassis has done with it. */
export function isClosed({ state }: Lease): boolean {
  return state === "revoked" || state === "written_off";
}

/** From when a lease needs to be abandoned, extended, destroyed or recorded as expired. */
export function dueAt(lease: Lease): number | undefined {
  const { state, recallable, issued, extendTo, requestedAt } = lease;
  if (isClosed(lease)) return undefined;
  if (state === "issuing") return requestedAt + issueMsMax;
  if (!recallable) return issued?.expiresAt ?? 0;
  return state === "revoking" || extendTo !== undefined ? 0 : undefined;
}

export function newestLease(state: State, grant: string, source: string): Lease | undefined {
  const id = state.grantLeases.get(keyOf(grant, source));
  return id === undefined ? undefined : required(state.leases, id);
}

/** The lease that an opening hands over. One that cannot be recalled cannot be extended either, and may run out first. */
export function usableLease(state: State, grant: string, source: string, now: number): Lease | undefined {
  const lease = newestLease(state, grant, source);
  return lease?.state === "live" && (lease.recallable || now < (lease.issued?.expiresAt ?? 0)) ? lease : undefined;
}

function dueKey(lease: Lease | undefined): string | undefined {
  const at = lease && dueAt(lease);
  return lease === undefined || at === undefined ? undefined : keyOf(laneOf(lease), at, lease.id);
}

function openKey({ manager, id }: Lease): string {
  return keyOf(manager?.value.id ?? "", id);
}

function put(tables: Tables, lease: Lease): void {
  const [was, is] = [dueKey(tables.leases.get(lease.id)), dueKey(lease)];
  tables.leases.set(lease.id, lease);
  if (was !== undefined && was !== is) tables.dueLeases.delete(was);
  if (is !== undefined && was !== is) tables.dueLeases.set(is, lease.id);
}

/** A credential that lasts long enough already needs no extension. */
function withDueExtension(lease: Lease): Lease {
  return (lease.extendTo ?? 0) > (lease.issued?.expiresAt ?? 0) ? lease : { ...lease, extendTo: undefined };
}

function leasesOf(state: State, grant: string): Lease[] {
  return rows(state.grantLeases, { prefix: under(grant) }).map((id) => required(state.leases, id));
}

function end(tables: Tables, lease: Lease, ending: LeaseEnd): void {
  if (lease.end === undefined && lease.state !== "revoked") put(tables, { ...lease, state: "revoking", end: ending });
}

export function endLeasesOf(tables: Tables, grant: string, position: number): void {
  for (const lease of leasesOf(tables, grant)) end(tables, lease, { cause: "grant_ended", position });
}

/**
 * A renewal closes a grant and mints the next in one decision, so nobody sees the leases end in between. The new grant
 * takes those that it still names.
 */
export function carryLeases(
  tables: Tables,
  { position, data }: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">,
  sources: readonly string[],
): void {
  const carried = (data.renews === undefined ? [] : leasesOf(tables, data.renews)).filter(
    ({ recallable, source, end }) =>
      recallable && sources.includes(source) && end?.cause === "grant_ended" && end.position === position - 1,
  );
  for (const lease of carried) {
    const state = lease.issued ? "live" : "issuing";
    put(
      tables,
      withDueExtension({ ...lease, state, end: undefined, grant: data.grant, extendTo: Date.parse(data.expires_at) }),
    );
    tables.grantLeases.set(keyOf(data.grant, lease.source), lease.id);
  }
}

function closeAsRevoked(tables: AllTables, lease: Lease, at: string): void {
  close(tables, { ...lease, state: "revoked", revokedAt: at });
}

function close(tables: AllTables, lease: Lease): void {
  put(tables, lease);
  if (tables.openLeases.get(openKey(lease)) === undefined) return;
  tables.openLeases.delete(openKey(lease));
  if (lease.issued !== undefined) tables.erasures.set(lease.issued.value.id, true);
  const manager = lease.manager?.value.id;
  if (manager === undefined || !tables.deferredErasures.get(manager)) return;
  if (tables.openLeases.scan({ prefix: under(manager), limit: 1 }).length > 0) return;
  tables.deferredErasures.delete(manager);
  tables.erasures.set(manager, true);
}

/** It is folded after the secrets are, and so can put off an erasure that they order. */
export const leaseTables: Projection<LeaseRows, LedgerRows & SecretRows> = {
  tables: [
    "leases",
    "leaseNames",
    "grantLeases",
    "openLeases",
    "dueLeases",
    "leaseServers",
    "deferredErasures",
    "nonAdminValues",
  ],
  folds: {
    LeaseRequested(tables, { at, data: { lease: id, manager: used, ...data } }) {
      const manager = used && {
        ...used,
        value: required(tables.secretValues, keyOf(used.name, used.scope, used.version)),
      };
      const before = newestLease(tables, data.grant, data.source);
      const failures = before?.end?.cause === "failed" ? before.failures + 1 : 0;
      const lease: Lease = { id, ...data, manager, state: "issuing", requestedAt: Date.parse(at), failures };
      put(tables, lease);
      tables.leaseNames.set(lease.name, id);
      tables.grantLeases.set(keyOf(lease.grant, lease.source), id);
      tables.openLeases.set(openKey(lease), id);
    },
    LeaseIssued(tables, { data: { lease: id, value, expires_at, handle } }) {
      const lease = required(tables.leases, id);
      const issued = { value, expiresAt: Date.parse(expires_at), handle };
      put(tables, withDueExtension({ ...lease, state: "live", issued }));
      const { kind, stack, source, limited, server, manager } = lease;
      if (server === undefined || manager === undefined) return;
      const key = keyOf(kind, server, manager.name, manager.scope);
      tables.leaseServers.set(key, { kind, stack, source, limited, server, manager });
    },
    SandboxOpened(tables, { at, data }) {
      for (const lease of (data.leases ?? []).map(({ lease: id }) => required(tables.leases, id))) {
        if (lease.handedOverAt === undefined) put(tables, { ...lease, handedOverAt: at });
      }
    },
    LeaseAbandoned(tables, { at, position, data: { lease: id, cause, fault, may_exist } }) {
      const lease: Lease = { ...required(tables.leases, id), state: "revoking", end: { cause, position }, fault };
      if (may_exist) put(tables, lease);
      else closeAsRevoked(tables, lease, at);
    },
    LeaseExtended(tables, { data }) {
      const lease = required(tables.leases, data.lease);
      const issued = lease.issued && { ...lease.issued, expiresAt: Date.parse(data.expires_at) };
      put(tables, withDueExtension({ ...lease, issued }));
    },
    LeaseRevoked: (tables, { at, data }) => closeAsRevoked(tables, required(tables.leases, data.lease), at),
    LeaseWrittenOff: (tables, { data }) =>
      close(tables, { ...required(tables.leases, data.lease), state: "written_off" }),
    SecretVersionStored(tables, { actor, data }) {
      if (actor.kind !== "admin") tables.nonAdminValues.set(data.value.id, true);
    },
    // Without its manager a credential could never be destroyed, so that comes first.
    SecretRevoked(tables, { position, data }) {
      for (const lease of rows(tables.openLeases).map((id) => required(tables.leases, id))) {
        if (lease.manager?.name !== data.name || lease.manager.scope !== data.scope) continue;
        end(tables, lease, { cause: "manager_revoked", position });
        tables.erasures.delete(lease.manager.value.id);
        tables.deferredErasures.set(lease.manager.value.id, true);
      }
    },
  },
};
