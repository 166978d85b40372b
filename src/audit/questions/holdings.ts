import { isoTime } from "../../commands/decision.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { type Resource, resourcesIn } from "../index/profiles.js";
import { never } from "../index/schema.js";
import type { Cell, HoldingsAnswer } from "../views.js";
import { disabledSince, type Holding, holdingKey, holdingOf, liveGrantKeys, standingDuring } from "./lookups.js";
import { type Period, periodOf, standpointOf, type When } from "./when.js";

export const gridSideMax = 100;

export interface HoldingsParams extends Pick<When, "at"> {
  readonly principal_contains: string;
  readonly name_contains: string;
  readonly first_row: number;
  readonly first_column: number;
  readonly rows: number;
  readonly columns: number;
}

function cellsOf(index: AuditIndex, period: Period, principals: readonly string[]): Map<string, Cell> {
  const { head } = period;
  const cells = new Map<string, Cell>();
  const on = (holding: Holding): Cell => {
    const cell = cells.get(holdingKey(holding)) ?? { standing: false, live: 0, handed: false };
    cells.set(holdingKey(holding), cell);
    return cell;
  };
  for (const principal of principals) {
    for (const row of standingDuring(index, { first: head, last: head }, { principal })) on(row).standing = true;
  }
  const among = principals.flatMap((principal) => index.profiles.ofPrincipal(principal));
  for (const { profile } of liveGrantKeys(index, period, { column: "profile", among })) {
    const { principal, sandboxes } = index.profiles.get(profile);
    for (const resource of resourcesIn(sandboxes)) on({ principal, ...resource }).live += 1;
  }
  const text = `${selectReceipts} WHERE profile IN (SELECT value FROM json_each(?)) AND first <= ?`;
  for (const receipt of index.sql.rows<ReceiptRow>(text, JSON.stringify(among), head)) {
    on(holdingOf(receipt)).handed = true;
  }
  return cells;
}

const changes = `SELECT put AS position FROM standing UNION ALL SELECT revoked FROM standing WHERE revoked < ${never}`;

/**
 * One window of the grid of principals against what they held at a moment. The axes come from all of history, so they
 * stay still while the moment moves. A mint needs a standing grant, so the standing grants name every cell.
 */
export function holdings(index: AuditIndex, params: HoldingsParams, now: number): HoldingsAnswer {
  const { sql, stamps } = index;
  const { first_row, first_column } = params;
  const period = periodOf(index, params, now);
  const { head } = period;
  const named = "instr(lower(name), lower(:name))";
  const everyone = sql.values<string>(
    `SELECT DISTINCT principal FROM standing WHERE instr(lower(principal), lower(:principal)) AND ${named} ORDER BY 1`,
    { principal: params.principal_contains, name: params.name_contains },
  );
  const principals = everyone.slice(first_row, first_row + params.rows);
  const held = sql.rows<Resource>(
    `SELECT DISTINCT kind, name FROM standing
     WHERE principal IN (SELECT value FROM json_each(:principals)) AND ${named} ORDER BY kind DESC, name`,
    { principals: JSON.stringify(principals), name: params.name_contains },
  );
  const columns = held.slice(first_column, first_column + params.columns);
  const cells = cellsOf(index, period, principals);
  return {
    ...standpointOf(period, head),
    at: isoTime(period.moment),
    history: { from: stamps.textOf(0), to: isoTime(Math.max(now, stamps.latest)) },
    previous_change: sql.value(`SELECT max(position) FROM (${changes}) WHERE position < ?`, head),
    next_change: sql.value(`SELECT min(position) FROM (${changes}) WHERE position > ?`, head),
    row_count: everyone.length,
    column_count: held.length,
    columns,
    rows: principals.map((principal) => ({
      principal,
      disabled: disabledSince(index, principal, head) !== undefined,
      cells: columns.map((resource) => cells.get(holdingKey({ principal, ...resource })) ?? null),
    })),
  };
}
