import { isoTime } from "../../commands/decision.js";
import type { AuditIndex } from "../index/audit-index.js";
import { nobody, type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { type Resource, resourcesIn } from "../index/profiles.js";
import { never } from "../index/schema.js";
import type { Cell, HoldingsAnswer } from "../views.js";
import { Actors } from "./actors.js";
import { handsIn } from "./hands.js";
import { unrevokedLeases } from "./leases.js";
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

/** Receipts, each with a principal besides its own that may have had a hand in it. */
const byOthers = `SELECT substr(term, 11) AS principal, receipt FROM receipt_terms WHERE term GLOB 'principal *'
  UNION ALL SELECT substr(term, 11), receipts.key
    FROM profile_terms JOIN profiles ON profiles.key = profile_terms.profile JOIN receipts USING (profile)
    WHERE term GLOB 'principal *' AND substr(term, 11) != principal`;
const resource = `CASE kind WHEN 'capability_call' THEN 'capability' WHEN 'lease' THEN kind ELSE 'secret' END,
  iif(kind = 'lease', substr(name, 7), name)`;

/** Every holding that `audit holders` could ever name. Only a rule hands anything over with no standing grant. */
const everHeld = `SELECT principal, kind, name FROM standing
  UNION ALL SELECT principal, ${resource} FROM receipts JOIN profiles ON profiles.key = profile WHERE overrode != ''
  UNION ALL SELECT principal, ${resource} FROM (${byOthers}) JOIN receipts ON key = receipt`;
const nameFits = "instr(lower(name), lower(:name))";
const bothFit = `instr(lower(principal), lower(:principal)) AND ${nameFits}`;
const amongPrincipals = "principal IN (SELECT value FROM json_each(:principals))";

const changes = `SELECT put AS position FROM standing WHERE ${bothFit}
  UNION ALL SELECT revoked FROM standing WHERE ${bothFit}
  UNION ALL SELECT disabled FROM disablings WHERE ${amongPrincipals}
  UNION ALL SELECT enabled FROM disablings WHERE ${amongPrincipals}`;

function cellsOf(index: AuditIndex, period: Period, principals: readonly string[]): Map<string, Cell> {
  const { head } = period;
  const cells = new Map<string, Cell>();
  const on = (holding: Holding): Cell => {
    // The verbs of one secret share a cell.
    const key = holdingKey({ ...holding, verb: undefined });
    const cell = cells.get(key) ?? { standing: false, live: 0, handed: false };
    cells.set(key, cell);
    return cell;
  };
  for (const principal of principals) {
    for (const row of standingDuring(index, { first: head, last: head }, { principal })) {
      const cell = on(row);
      cell.network = row.verb === "use" && !cell.standing ? true : undefined;
      cell.standing = true;
    }
  }
  const among = principals.flatMap((principal) => index.profiles.ofPrincipal(principal));
  for (const { profile } of liveGrantKeys(index, period, { column: "profile", among })) {
    const { principal, sandboxes } = index.profiles.get(profile);
    for (const cell of new Set(resourcesIn(sandboxes).map((resource) => on({ principal, ...resource }))))
      cell.live += 1;
  }
  const text = `${selectReceipts} WHERE profile IN (SELECT value FROM json_each(?)) AND first <= ?`;
  for (const receipt of index.sql.rows<ReceiptRow>(text, JSON.stringify(among), head)) {
    on(holdingOf(receipt))[receipt.kind === "use" ? "used" : "handed"] = true;
  }
  const involved = `${selectReceipts} WHERE first <= :head AND receipts.key IN (
                      SELECT receipt FROM (${byOthers}) WHERE ${amongPrincipals})`;
  for (const receipt of index.sql.rows<ReceiptRow>(involved, { head, principals: JSON.stringify(principals) })) {
    const callers = handsIn(index, [receipt]).callers.filter((principal) => principal !== receipt.principal);
    for (const principal of callers) on({ ...holdingOf(receipt), principal }).caused = true;
  }
  for (const { principal, source: name } of unrevokedLeases(index, head)) {
    const cell = on({ principal, kind: "lease", name });
    cell.leases = (cell.leases ?? 0) + 1;
  }
  return cells;
}

/** The position at which a rule first used each secret that fits. */
function firstRuleUses({ sql }: AuditIndex, name: string): Map<string, number> {
  const text = `SELECT name, min(first) AS first FROM receipts WHERE profile = ${nobody} AND ${nameFits} GROUP BY name`;
  return new Map(sql.rows<ReceiptRow>(text, { name }).map((row) => [row.name, row.first]));
}

/**
 * One window of the grid of principals against what they held at a moment. The axes come from all of history, so they
 * stay still while the moment moves.
 */
export function holdings(index: AuditIndex, params: HoldingsParams, now: number): HoldingsAnswer {
  const { sql, stamps } = index;
  const { first_row, first_column } = params;
  const period = periodOf(index, params, now);
  const { head } = period;
  const search = { principal: params.principal_contains, name: params.name_contains };
  const everyone = sql.values<string>(
    `SELECT DISTINCT principal FROM (${everHeld}) WHERE ${bothFit} ORDER BY 1`,
    search,
  );
  const principals = everyone.slice(first_row, first_row + params.rows);
  const ruleUses = firstRuleUses(index, search.name);
  const rulesColumns = first_row === 0 && search.principal === "" ? [...ruleUses.keys()] : [];
  const held = sql.rows<Resource>(
    `SELECT kind, name FROM (${everHeld}) WHERE ${amongPrincipals} AND ${nameFits}
     UNION SELECT 'secret', value FROM json_each(:rules) ORDER BY kind DESC, name`,
    { ...search, principals: JSON.stringify(principals), rules: JSON.stringify(rulesColumns) },
  );
  const columns = held.slice(first_column, first_column + params.columns);
  const cells = cellsOf(index, period, principals);
  const actors = new Actors(index, period);
  const around = { ...search, principals: JSON.stringify(everyone), head, never };
  return {
    ...standpointOf(period, head),
    at: isoTime(period.moment),
    history: { from: stamps.textOf(0), to: isoTime(Math.max(now, stamps.latest)) },
    previous_change: sql.value(`SELECT max(position) FROM (${changes}) WHERE position < :head`, around),
    next_change: sql.value(
      `SELECT min(position) FROM (${changes}) WHERE position > :head AND position < :never`,
      around,
    ),
    row_count: everyone.length,
    column_count: held.length,
    columns,
    used_by_rules: columns.map(({ kind, name }) => kind === "secret" && (ruleUses.get(name) ?? never) <= head),
    rows: principals.map((principal) => ({
      principal,
      disabled: disabledSince(index, principal, head) !== undefined,
      actors: actors.of(principal).map(({ actor }) => ({ principal, ...actor })),
      cells: columns.map((resource) => cells.get(holdingKey({ principal, ...resource })) ?? null),
    })),
  };
}
