import type { Sql } from "./sql.js";

/** The index is cut into segments of this many positions, so that feeding it only ever writes near its end. */
export const segmentEvents = 2048;

/** The positions from `first` to `last`, both included. It is empty when `last` is the smaller. */
export interface PositionRange {
  readonly first: number;
  readonly last: number;
}

export function segmentOf(position: number): number {
  return Math.floor(position / segmentEvents);
}

export function segmentsOf({ first, last }: PositionRange): number[] {
  const length = last < first ? 0 : segmentOf(last) - segmentOf(first) + 1;
  return Array.from({ length }, (_, index) => segmentOf(first) + index);
}

/** Records of a few 32-bit words each, packed into one row for each segment: a record costs no B-tree entry. */
export class PackedRecords {
  readonly #sql: Sql;
  readonly #append: string;
  readonly #select: string;
  #segment = 0;
  #words: number[] = [];

  constructor(sql: Sql, table: "digests" | "handovers") {
    this.#sql = sql;
    this.#append = `INSERT INTO ${table} VALUES (?, ?)
                    ON CONFLICT DO UPDATE SET records = CAST(records || excluded.records AS BLOB)`;
    this.#select = `SELECT records FROM ${table} WHERE segment = ?`;
  }

  add(position: number, record: readonly number[]): void {
    if (segmentOf(position) !== this.#segment) this.flush();
    this.#segment = segmentOf(position);
    for (const word of record) this.#words.push(word);
  }

  flush(): void {
    if (this.#words.length > 0) this.#sql.run(this.#append, this.#segment, new Uint32Array(this.#words));
    this.#words = [];
  }

  read(segment: number): Uint32Array {
    const bytes = this.#sql.value<Buffer>(this.#select, segment) ?? Buffer.alloc(0);
    return new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / Uint32Array.BYTES_PER_ELEMENT);
  }
}
