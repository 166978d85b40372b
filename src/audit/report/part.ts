import { type Cell, csvLines } from "../../system/csv.js";
import type { AuditIndex } from "../index/audit-index.js";
import { sectionOf } from "./formats.js";
import { type Bodies, type RowsAsked, rowMakers } from "./rows.js";
import { type Row, type SectionName, shownRowsMax } from "./sections.js";

export interface PartAsked extends RowsAsked {
  readonly section: SectionName;
}

/** The rows that are alike in some columns. */
export interface Total {
  readonly alike: Cell[];
  readonly times: number;
  readonly latest: string;
}

/** Some rows of one section: their CSV, and what the page needs of them. */
export interface Part {
  readonly csv: string;
  readonly rows: number;
  readonly shown: Cell[][];
  readonly totals: Map<string, Total>;
}

export function addTotal(totals: Map<string, Total>, key: string, more: Total): void {
  totals.set(key, { ...more, times: more.times + (totals.get(key)?.times ?? 0) });
}

/** The page has the same columns in every format, so it has none for a holder's verb. */
function withVerbInName(row: Row): Row {
  return row.verb === "use" ? { ...row, name: `${row.name} (use only)` } : row;
}

export async function reportPart(index: AuditIndex, asked: PartAsked, _now: number, source: Bodies): Promise<Part> {
  const { columns, shown, totalledBy } = sectionOf(asked.format, asked.section);
  const rows: Row[] = asked.range.last < 0 ? [] : await rowMakers[asked.section](index, asked, source);
  const cells = (row: Row, names: readonly string[]): Cell[] =>
    names.map((name) => row[name as keyof Row] ?? undefined);
  const totals = new Map<string, Total>();
  for (const row of totalledBy ? rows : []) {
    const alike = cells(row, totalledBy ?? []);
    addTotal(totals, alike.join(" "), { alike, times: Number(row.times ?? 1), latest: String(row.at) });
  }
  return {
    csv: csvLines(rows.map((row) => cells(row, columns))),
    rows: rows.length,
    shown: shown ? rows.slice(0, shownRowsMax).map((row) => cells(withVerbInName(row), shown)) : [],
    totals,
  };
}
