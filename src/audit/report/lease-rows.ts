import type { AuditIndex } from "../index/audit-index.js";
import type { PositionRange } from "../index/segments.js";
import { leaseAt } from "../questions/leases.js";
import { secretLabel } from "../story/line.js";
import type { Row } from "./sections.js";

/** A part has the leases that were requested in its range, and the first also those that the period inherited. */
export function leaseRows(
  index: AuditIndex,
  { range, isFirstPart, last }: { range: PositionRange; isFirstPart?: boolean; last: number },
): Row<"leases">[] {
  const text = "SELECT requested FROM leases WHERE requested BETWEEN ? AND ? AND revoked >= ? ORDER BY requested";
  return index.sql.values<number>(text, isFirstPart ? 0 : range.first, range.last, range.first).map((key) => {
    const { id, manager, requested_at, ended, revoked, ...lease } = leaseAt(index, key, last);
    return {
      ...{ ...lease, lease: id, at: requested_at, manager: manager && secretLabel(manager) },
      ...{ ended_at: ended?.at, ended_by: ended?.cause, revoked_at: revoked?.at, how: revoked?.how },
    };
  });
}
