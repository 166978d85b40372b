import type { Entry, Range, ReadableTable, Table } from "./table.js";

const nothing: ReadableTable<never> = { get: () => undefined, scan: () => [] };

/** Changes held in memory over another table, or over nothing. A null change is a deletion. */
export class Layer<Row> implements Table<Row> {
  readonly changes = new Map<string, Row | null>();
  readonly #base: ReadableTable<Row>;

  constructor(base: ReadableTable<Row> = nothing) {
    this.#base = base;
  }

  get(key: string): Row | undefined {
    const change = this.changes.get(key);
    return change === undefined ? this.#base.get(key) : (change ?? undefined);
  }

  set(key: string, row: Row): void {
    this.changes.set(key, row);
  }

  delete(key: string): void {
    this.changes.set(key, null);
  }

  scan(range: Range = {}): Entry<Row>[] {
    const changed: Entry<Row>[] = [];
    let deletions = 0;
    for (const [key, row] of this.changes) {
      if (!inRange(key, range)) continue;
      if (row === null) deletions += 1;
      else changed.push([key, row]);
    }
    if (changed.length + deletions === 0) return this.#base.scan(range);

    const below = this.#base.scan(range.limit === undefined ? range : { ...range, limit: range.limit + deletions });
    const direction = range.reverse ? -1 : 1;
    return [...below.filter(([key]) => !this.changes.has(key)), ...changed]
      .sort(([a], [b]) => (a < b ? -direction : direction))
      .slice(0, range.limit);
  }
}

function inRange(key: string, { prefix = "", after, reverse }: Range): boolean {
  return key.startsWith(prefix) && (after === undefined || (reverse ? key < after : key > after));
}
