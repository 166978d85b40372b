import type { PositionRange } from "./segments.js";
import type { Sql } from "./sql.js";

/** Relates positions to the times that writers stamped, which need not rise. It has a row where the stamp changes. */
export class Stamps {
  readonly #sql: Sql;
  #previous: string | undefined;
  #latest: number;

  constructor(sql: Sql) {
    this.#sql = sql;
    this.#latest = sql.value<number>("SELECT latest FROM stamps ORDER BY position DESC LIMIT 1") ?? 0;
  }

  /** The latest time that any event is stamped with. */
  get latest(): number {
    return this.#latest;
  }

  add(position: number, stamp: string): void {
    if (stamp === this.#previous) return;
    this.#previous = stamp;
    const at = Date.parse(stamp);
    this.#latest = Math.max(this.#latest, at);
    this.#sql.run("INSERT INTO stamps VALUES (?, ?, ?)", position, at, this.#latest);
  }

  timeOf(position: number): number {
    const text = "SELECT at FROM stamps WHERE position <= ? ORDER BY position DESC LIMIT 1";
    return this.#sql.value<number>(text, position) ?? 0;
  }

  textOf(position: number): string {
    return new Date(this.timeOf(position)).toISOString();
  }

  /** The position of the first event stamped later than `time`. */
  firstAfter(time: number): number | undefined {
    const text = "SELECT position FROM stamps WHERE at = latest AND latest > ? ORDER BY latest, position LIMIT 1";
    return this.#sql.value<number>(text, time);
  }

  /** Whether one of these events is stamped earlier than an event before it, and no later than `until`. */
  wentBackwards({ first, last }: PositionRange, until: number = Number.MAX_SAFE_INTEGER): boolean {
    const text = `SELECT 1 FROM stamps INDEXED BY stamps_backwards
                  WHERE at < latest AND position BETWEEN ? AND ? AND at <= ? LIMIT 1`;
    return this.#sql.value(text, first, last, until) !== undefined;
  }
}
