import { stringify } from "csv-stringify/sync";

export type Cell = string | number | boolean | undefined;

/** CSV records with their line endings. Text that a spreadsheet would run as a formula gets a leading `'`. */
export function csvLines(rows: Cell[][]): string {
  return stringify(rows, {
    escape_formulas: true,
    // Some spreadsheets also split at these, which would start a new cell inside the text.
    quoted_match: /[\r\t;]/,
    cast: { boolean: String, number: (value) => ({ value: String(value), escape_formulas: false }) },
  });
}
