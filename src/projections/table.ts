export interface Range {
  readonly prefix?: string;
  /** Start past this key, in the direction of the scan. */
  readonly after?: string | undefined;
  readonly reverse?: boolean;
  readonly limit?: number;
}

export type Entry<Row> = readonly [key: string, row: Row];

export interface ReadableTable<Row> {
  get(key: string): Row | undefined;
  /** The entries of a range, in key order. */
  scan(range?: Range): Entry<Row>[];
}

/** Rows are plain JSON and are never changed in place: set a changed copy. */
export interface Table<Row> extends ReadableTable<Row> {
  set(key: string, row: Row): void;
  delete(key: string): void;
}

/** Joins the parts of a key. No name holds a space, and numbers are padded so that they sort. */
export function keyOf(...parts: readonly (string | number)[]): string {
  return parts.map((part) => (typeof part === "number" ? String(part).padStart(16, "0") : part)).join(" ");
}

/** The prefix of every key that starts with these parts. */
export function under(...parts: readonly (string | number)[]): string {
  return `${keyOf(...parts)} `;
}

/** A row that an index or an event promises. Its absence is a bug. */
export function required<Row>(table: ReadableTable<Row>, key: string): Row {
  const row = table.get(key);
  if (row === undefined) throw new Error(`a state table lacks the row ${key}`);
  return row;
}

export function rows<Row>(table: ReadableTable<Row>, range?: Range): Row[] {
  return table.scan(range).map(([, row]) => row);
}
