import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { indexVersion, schema } from "./schema.js";

/** The file is sound, but not for this version or this history. */
export class StaleIndex extends Error {}

/** Whether a new file would do better. On a full disk it would not. */
export function isUnusableFile(error: unknown): boolean {
  return error instanceof StaleIndex || (error instanceof Database.SqliteError && !/_(FULL|IOERR)/.test(error.code));
}

/** The index's SQLite file, with each statement prepared once. An empty path gives a temporary file. */
export class Sql {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  static remove(path: string): void {
    for (const suffix of ["", "-wal", "-shm"]) rmSync(path + suffix, { force: true });
  }

  /** Throws if the file is damaged, or of another version. */
  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const db = new Database(path);
    this.#db = db;
    try {
      db.pragma("page_size = 8192");
      // One connection uses the file, so it needs no shared memory and no lock for each statement.
      db.pragma("locking_mode = EXCLUSIVE");
      db.pragma("journal_mode = WAL");
      db.pragma("synchronous = NORMAL");
      db.pragma("cache_size = -4096");
      const version = db.pragma("user_version", { simple: true });
      if (version === 0) db.exec(`BEGIN; ${schema}; PRAGMA user_version = ${indexVersion}; COMMIT`);
      else if (version !== indexVersion) throw new StaleIndex("the audit index is of another version");
    } catch (error) {
      db.close();
      throw error;
    }
  }

  get inTransaction(): boolean {
    return this.#db.inTransaction;
  }

  /** Answers the key of the row that was inserted last. */
  run(text: string, ...params: unknown[]): number {
    return Number(this.#prepared(text).run(...params).lastInsertRowid);
  }

  row<Row>(text: string, ...params: unknown[]): Row | undefined {
    return this.#prepared(text).get(...params) as Row | undefined;
  }

  rows<Row>(text: string, ...params: unknown[]): Row[] {
    return this.#prepared(text).all(...params) as Row[];
  }

  /** The first column of the first row. */
  value<Value>(text: string, ...params: unknown[]): Value | undefined {
    return (this.#prepared(text, true).get(...params) ?? undefined) as Value | undefined;
  }

  values<Value>(text: string, ...params: unknown[]): Value[] {
    return this.#prepared(text, true).all(...params) as Value[];
  }

  /** Whatever is not committed is dropped. */
  close(): void {
    this.#db.close();
  }

  #prepared(text: string, pluck = false): Database.Statement {
    let statement = this.#statements.get(text);
    if (statement === undefined) {
      statement = pluck ? this.#db.prepare(text).pluck() : this.#db.prepare(text);
      this.#statements.set(text, statement);
    }
    return statement;
  }
}
