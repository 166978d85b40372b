import { dayMs } from "../../system/time.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { Found } from "./found.js";
import type { Period } from "./when.js";

/** The position of each principal's last use of each name. An estate has many, so they are read as bare strings. */
function lastUses({ sql, handovers }: AuditIndex, head: number): Map<string, number> {
  const text = `SELECT principal || CASE kind WHEN 'capability_call' THEN ' capability ' || name
                WHEN 'lease' THEN ' lease ' || substr(name, 7) ELSE ' secret ' || name END
                || iif(kind IN ('use', 'echo'), ' use', '')
                FROM receipts LEFT JOIN profiles ON profiles.key = profile ORDER BY receipts.key`;
  // Receipts are never deleted, so their keys count up from 1.
  const holdings = sql.values<string | null>(text);
  const lastOfReceipt = new Float64Array(holdings.length);
  handovers.scan({ first: 0, last: head }, (position, receipt) => {
    lastOfReceipt[receipt - 1] = position;
    return true;
  });
  const last = new Map<string, number>();
  holdings.forEach((holding, at) => {
    if (holding !== null) last.set(holding, Math.max(lastOfReceipt[at] as number, last.get(holding) ?? 0));
  });
  return last;
}

/** The first position of the last `days`. */
export function firstRecent({ stamps }: AuditIndex, { head, moment }: Period, days: number): number {
  return Math.min(stamps.firstAfter(moment - days * dayMs) ?? head + 1, head + 1);
}

/** The standing grants that were neither given nor used in the last `days`. */
export function unused(index: AuditIndex, period: Period, days: number): Found[] {
  const { head, moment } = period;
  const { sql, stamps } = index;
  const recent = firstRecent(index, period, days);
  const text = `SELECT put || ':' || principal || ' ' || kind || ' ' || name || coalesce(' ' || verb, '')
                FROM standing WHERE put < ? AND revoked > ?`;
  const old = sql.values<string>(text, recent, head);
  const lastUse = old.length === 0 ? undefined : lastUses(index, head);
  return old.flatMap((row): Found[] => {
    const put = Number.parseInt(row, 10);
    const holding = row.slice(row.indexOf(":") + 1);
    const last = Math.max(put, lastUse?.get(holding) ?? 0);
    if (last >= recent) return [];
    const [principal = "", kind, name = "", verb = null] = holding.split(" ");
    // One activation may put many grants.
    const which = "SELECT id FROM standing WHERE put = ? AND principal = ? AND kind = ? AND name = ? AND verb IS ?";
    const id = sql.value<string>(which, put, principal, kind, name, verb);
    const idleDays = Math.floor((moment - stamps.timeOf(last)) / dayMs);
    const message = `${name} has not been used${verb ? " through the network" : ""} in the ${idleDays} days since ${last === put ? "it was granted" : "its last use"}`;
    return [{ kind: "unused_grant", position: put, principal, name, grant: id, message }];
  });
}
