import { scopeOf } from "../../events/fields.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import { appStack, leasedBy } from "../../events/names.js";
import type { LeaseEnd } from "../../projections/leases.js";
import { nobody } from "./handovers.js";
import type { IndexTables } from "./index-tables.js";
import type { EventOf } from "./registry.js";
import { never } from "./schema.js";

/** Its numbers are positions. Other tables know a lease by `requested`. */
export interface LeaseRow {
  readonly requested: number;
  readonly id: string;
  /** The data of its `LeaseRequested`. */
  readonly json: string;
  readonly issued: number;
  /** Where it was abandoned or lost its manager. The end of its run grant is in that grant's row. */
  readonly ended: number;
  readonly cause: LeaseEnd["cause"] | null;
  readonly revoked: number;
  readonly how: EventData<"LeaseRevoked">["how"] | null;
  readonly written_off: number;
}

/** The `route` of a manager's use, as JSON. A sweep is of a server, and has no source. */
export interface ManagerRoute {
  readonly source?: string | undefined;
  readonly target: string;
}

/** The name of a lease's receipts, as a sandbox writes it. No secret or capability can have such a name. */
export function leaseReference(source: string): string {
  return `lease:${source}`;
}

export function sourceIn(reference: string): string {
  return reference.slice(leaseReference("").length);
}

export function scopeOfSources(stack: string): string {
  return scopeOf(appStack(stack));
}

/** Keeps the life of each lease, and the chassis's uses of managers. A step holds a lease's grant and expiry from then on. */
export function foldLease(index: IndexTables, event: EventOf<"leases">): void {
  const { sql } = index;
  const { type, position, data } = event;
  switch (type) {
    case "LeaseRequested":
      sql.run(
        `INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, ${never}, ${never}, NULL, ${never}, NULL, ${never})`,
        ...[position, data.lease, data.name, data.source, scopeOfSources(data.stack), data.manager?.name],
        JSON.stringify(data),
      );
      addStep(index, position, data);
      useManager(index, event);
      break;
    case "LeaseIssued": {
      const { keys, mac } = data.fingerprint;
      sql.run("UPDATE leases SET issued = ?, keys = ?, mac = ? WHERE id = ?", position, keys, mac, data.lease);
      addStep(index, position, data);
      break;
    }
    case "LeaseExtended":
      addStep(index, position, data);
      useManager(index, event);
      break;
    case "LeaseAbandoned":
      sql.run(
        "UPDATE leases SET ended = min(ended, ?), cause = coalesce(cause, ?), revoked = min(revoked, ?) WHERE id = ?",
        ...[position, data.cause, data.may_exist ? never : position, data.lease],
      );
      break;
    case "LeaseRevoked":
      sql.run("UPDATE leases SET revoked = ?, how = ? WHERE id = ?", position, data.how, data.lease);
      useManager(index, event);
      break;
    case "LeaseWrittenOff":
      sql.run("UPDATE leases SET written_off = ? WHERE id = ?", position, data.lease);
      break;
    case "SourceSwept": {
      const { manager, strays, remaining = 0 } = data;
      sql.run(
        "INSERT INTO sweeps VALUES (?, ?, ?, ?, ?)",
        position,
        manager.name,
        manager.scope,
        strays.length,
        remaining,
      );
      addUse(index, position, manager, { target: data.server });
      break;
    }
    case "SecretRevoked":
      sql.run(
        `UPDATE leases SET ended = ?, cause = 'manager_revoked'
         WHERE revoked = ${never} AND ended = ${never} AND manager = ? AND json ->> '$.manager.scope' = ?`,
        ...[position, data.name, data.scope],
      );
      break;
    case "RunGrantMinted":
    case "RunGrantNarrowed":
      carry(index, event);
      break;
    default: {
      event satisfies never;
    }
  }
}

function addStep(
  { sql, grants }: IndexTables,
  position: number,
  { lease, grant, expires_at }: { lease: string; grant: string; expires_at?: string },
): void {
  const text = "INSERT INTO lease_steps SELECT requested, ?, ?, ? FROM leases WHERE id = ?";
  sql.run(text, position, grants.find(grant)?.key, expires_at && Date.parse(expires_at), lease);
}

/** A renewal takes over the leases that can be recalled and that it still names, as `carryLeases` has it. */
function carry(
  { sql, grants }: IndexTables,
  { position, data }: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">,
): void {
  const sources = data.sandboxes.flatMap(leasedBy);
  if (data.renews === undefined || sources.length === 0) return;
  const text = `INSERT INTO lease_steps SELECT lease, :position, :grant, expires_at FROM (
                  SELECT lease, max(position), lease_steps.expires_at FROM grants JOIN lease_steps ON grant = key
                  WHERE id = :renews AND ended = :position - 1 GROUP BY lease
                ) JOIN leases ON requested = lease
                WHERE ended = ${never} AND revoked = ${never} AND json ->> '$.recallable'
                AND source IN (SELECT value FROM json_each(:sources))`;
  const grant = grants.find(data.grant)?.key;
  sql.run(text, { position, grant, renews: data.renews, sources: JSON.stringify(sources) });
}

function useManager(
  index: IndexTables,
  { position, data }: LedgerEvent<"LeaseRequested" | "LeaseExtended" | "LeaseRevoked">,
): void {
  if (data.manager === undefined) return;
  const target = index.sql.value<string>("SELECT json ->> '$.server' FROM leases WHERE id = ?", data.lease) ?? "";
  addUse(index, position, data.manager, { source: data.source, target });
}

function addUse(
  { handovers }: IndexTables,
  position: number,
  manager: EventData<"SourceSwept">["manager"],
  route: ManagerRoute,
): void {
  const how = { profile: nobody, route: JSON.stringify(route), overrode: "", hands: "[]" };
  handovers.add(position, nobody, { ...manager, kind: "manager_use", ...how });
}
