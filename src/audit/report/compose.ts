import { createHash, hash } from "node:crypto";
import { type Cell, csvLines } from "../../system/csv.js";
import type { PositionRange } from "../index/segments.js";
import { sectionOf, sectionsOf } from "./formats.js";
import type { Basis, FileEntry } from "./manifest.js";
import { renderPage, type Table } from "./page.js";
import { addTotal, type Part, type PartAsked, type Total } from "./part.js";
import { csvFile, pageFile, type SectionName, shownRowsMax } from "./sections.js";

/** Bounds a part's memory, and how long other audit questions wait behind one. */
const eventsPerPartMax = 4096;
/** These describe the period as a whole, so they come in one part. */
const wholeSections: readonly SectionName[] = [
  "feeds",
  "findings",
  "accepted",
  "approvals",
  "people",
  "workloads",
  "holders",
];

/** More of a file's text. */
export interface Piece {
  readonly file: string;
  readonly text: string;
}

function* rangesOf(section: SectionName, { first, last }: PositionRange): Generator<PositionRange> {
  if (wholeSections.includes(section)) return yield { first, last };
  for (let start = first; start <= last; start += eventsPerPartMax) {
    yield { first: start, last: Math.min(last, start + eventsPerPartMax - 1) };
  }
}

/**
 * Makes a report's CSVs and then its page, and enters each in `files` as it ends.
 * The same basis and events always give the same bytes.
 */
export async function* compose(
  basis: Basis,
  partOf: (asked: PartAsked) => Promise<Part>,
  files: Record<string, FileEntry>,
): AsyncGenerator<Piece> {
  const terms = { format: basis.format, end: Date.parse(basis.period.to), unusedDays: basis.query.unused_days };
  const tables: Table[] = [];
  for (const section of sectionsOf(basis.format)) {
    const file = csvFile(section);
    const table = { section, rows: 0, shown: [] as Cell[][], totals: new Map<string, Total>() };
    const header = csvLines([[...sectionOf(basis.format, section).columns]]);
    const digest = createHash("sha256").update(header);
    yield { file, text: header };
    for (const range of rangesOf(section, basis.positions)) {
      const { csv, rows, shown, totals } = await partOf({
        section,
        range,
        ...terms,
        last: basis.positions.last,
        isFirstPart: range.first === basis.positions.first,
        names: section === "people" ? basis.names : undefined,
      });
      table.rows += rows;
      table.shown.push(...shown.slice(0, shownRowsMax - table.shown.length));
      for (const [key, total] of totals) addTotal(table.totals, key, total);
      digest.update(csv);
      yield { file, text: csv };
    }
    tables.push(table);
    files[file] = { sha256: digest.digest("hex"), rows: table.rows };
  }
  const text = renderPage(basis, tables);
  files[pageFile] = { sha256: hash("sha256", text) };
  yield { file: pageFile, text };
}
