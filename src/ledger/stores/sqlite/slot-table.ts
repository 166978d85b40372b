import type { Database, Statement } from "better-sqlite3";
import type { StoredSlot } from "../store.js";

/** It leaves the schema's version as it is, since a txco that knows no slots can still use the file. */
export const createSlotTable = `CREATE TABLE IF NOT EXISTS slots (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  version INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  UNIQUE (tenant, name)
)`;

/** Its statements are prepared when they are used, since a file that is only read may be older than the table. */
export class SlotTable {
  readonly #db: Database;
  readonly #prepared = new Map<string, Statement>();

  constructor(db: Database) {
    this.#db = db;
  }

  read(tenant: string, name: string): StoredSlot | undefined {
    if (!this.#exists()) return undefined;
    const select = this.#statement("SELECT version, bytes FROM slots WHERE tenant = ? AND name = ?");
    return select.get(tenant, name) as StoredSlot | undefined;
  }

  names(tenant: string): string[] {
    if (!this.#exists()) return [];
    return this.#statement("SELECT name FROM slots WHERE tenant = ?").pluck().all(tenant) as string[];
  }

  write(tenant: string, name: string, { version, bytes }: StoredSlot): boolean {
    const write = this.#statement(
      version === 1
        ? "INSERT INTO slots VALUES (:tenant, :name, :version, :bytes) ON CONFLICT DO NOTHING"
        : `UPDATE slots SET version = :version, bytes = :bytes
           WHERE tenant = :tenant AND name = :name AND version = :version - 1`,
    );
    return write.run({ tenant, name, version, bytes }).changes === 1;
  }

  #exists(): boolean {
    return this.#statement("SELECT 1 FROM sqlite_schema WHERE name = 'slots'").get() !== undefined;
  }

  #statement(sql: string): Statement {
    const statement = this.#prepared.get(sql) ?? this.#db.prepare(sql);
    this.#prepared.set(sql, statement);
    return statement;
  }
}
