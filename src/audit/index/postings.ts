import { type PositionRange, segmentEvents, segmentOf, segmentsOf } from "./segments.js";
import type { Sql } from "./sql.js";

export type Field =
  | "rid"
  | "approval"
  | "type"
  | "verdict"
  | "principal"
  | "run"
  | "grant"
  | "credential"
  | "person"
  | "stack"
  | "rule"
  | "secret"
  | "capability"
  | "lease"
  | "charged";

export function term(field: Field, value: string): string {
  return `${field} ${value}`;
}

/** What happens in `web/canary` happens in `web` too. */
export function stackTerms(stack: string | undefined): string[] {
  const parts = stack?.split("/") ?? [];
  return parts.map((_, last) => term("stack", parts.slice(0, last + 1).join("/")));
}

/** The values of those terms that are of this field. */
export function valuesOf(field: Field, terms: readonly string[]): string[] {
  const prefix = term(field, "");
  return terms.filter((each) => each.startsWith(prefix)).map((each) => each.slice(prefix.length));
}

/** A term, or any one of several. */
export type Wanted = string | readonly string[];

/** The positions at which each term occurs: one row for each term of a segment, however many events it has there. */
export class Postings {
  readonly #sql: Sql;
  readonly #pending = new Map<string, number[]>();
  #segment = 0;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** A position that is not past the term's last one is taken to be posted already. */
  add(term: string, position: number): void {
    if (segmentOf(position) !== this.#segment) this.flush();
    this.#segment = segmentOf(position);
    const offset = position % segmentEvents;
    const offsets = this.#pending.get(term);
    if (offsets === undefined) this.#pending.set(term, [offset]);
    else if ((offsets[offsets.length - 1] as number) < offset) offsets.push(offset);
  }

  flush(): void {
    for (const [term, offsets] of this.#pending) {
      this.#sql.run(
        "INSERT INTO postings VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET offsets = CAST(offsets || excluded.offsets AS BLOB)",
        this.#segment,
        term,
        new Uint16Array(offsets),
      );
    }
    this.#pending.clear();
  }

  /** The positions that have every one of the terms. Put the rarest first. */
  *matching(terms: readonly Wanted[], range: PositionRange, newestFirst = false): Generator<number> {
    const segments = segmentsOf(range);
    for (const segment of newestFirst ? segments.reverse() : segments) {
      const offsets = this.#common(terms, segment);
      for (const offset of newestFirst ? offsets.reverse() : offsets) {
        const position = segment * segmentEvents + offset;
        if (position >= range.first && position <= range.last) yield position;
      }
    }
  }

  #common([rarest, ...others]: readonly Wanted[], segment: number): Uint16Array {
    let common = rarest === undefined ? new Uint16Array(segmentEvents).map((_, at) => at) : this.#read(rarest, segment);
    for (const other of others) {
      if (common.length > 0) common = intersection(common, this.#read(other, segment));
    }
    return common;
  }

  #read(wanted: Wanted, segment: number): Uint16Array {
    if (typeof wanted === "string") {
      return offsetsIn(this.#sql.value("SELECT offsets FROM postings WHERE segment = ? AND term = ?", segment, wanted));
    }
    const text = "SELECT offsets FROM postings WHERE segment = ? AND term IN (SELECT value FROM json_each(?))";
    const lists = this.#sql.values<Buffer>(text, segment, JSON.stringify(wanted));
    return Uint16Array.from(new Set(lists.flatMap((bytes) => [...offsetsIn(bytes)]))).sort();
  }
}

function offsetsIn(bytes: Buffer | undefined): Uint16Array {
  return bytes ? new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2) : new Uint16Array();
}

/** Of two sorted lists. It is written over `kept`. */
function intersection(kept: Uint16Array, other: Uint16Array): Uint16Array {
  let length = 0;
  let next = 0;
  for (const offset of kept) {
    while (next < other.length && (other[next] as number) < offset) next += 1;
    if (other[next] === offset) kept[length++] = offset;
  }
  return kept.subarray(0, length);
}
