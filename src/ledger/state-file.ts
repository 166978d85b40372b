import { rmSync } from "node:fs";
import Database from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { Layer } from "../projections/layer.js";
import { projectionVersion, type Tables, tableNames, tablesOver } from "../projections/state.js";
import { type Entry, keyOf, type Range, type ReadableTable, type Table } from "../projections/table.js";
import { type Frontier, MerkleTree, type Span } from "./merkle.js";

const cachedCharsPerTableMax = 1024 * 1024;
/** What an entry costs the cache besides its JSON. */
const cachedCharsPerRow = 128;
const lastCharacter = "\u{10FFFF}";

/** Every table shares one of SQLite's, so that opening a tenant prepares five statements and its file starts small. */
const schema = `
  CREATE TABLE IF NOT EXISTS reflects (version TEXT NOT NULL, frontier TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS entries (part INTEGER, key TEXT, row TEXT NOT NULL, PRIMARY KEY (part, key)) WITHOUT ROWID`;

type Scan = Database.Statement<[number, string, string, string | null, number], [string, string]>;

interface Statements {
  readonly select: Database.Statement<[number, string], string>;
  readonly upsert: Database.Statement<[number, string, string]>;
  readonly delete: Database.Statement<[number, string]>;
  readonly forwards: Scan;
  readonly backwards: Scan;
}

function prepareStatements(db: Database.Database): Statements {
  const scan = (order: string): Scan =>
    db
      .prepare(`SELECT key, row FROM entries WHERE part = ? AND key >= ? AND key < ? AND key IS NOT ?
                ORDER BY key ${order} LIMIT ?`)
      .raw() as Scan;
  return {
    select: db.prepare<[number, string], string>("SELECT row FROM entries WHERE part = ? AND key = ?").pluck(),
    upsert: db.prepare("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)"),
    delete: db.prepare("DELETE FROM entries WHERE part = ? AND key = ?"),
    forwards: scan("ASC"),
    backwards: scan("DESC"),
  };
}

/** One table of the file, with its recently used rows, and its absent ones, cached. */
class StoredTable implements ReadableTable<unknown> {
  readonly #sql: Statements;
  readonly #part: number;
  /** Most tenants never look a row up in most tables. */
  #cache: LRUCache<string, { readonly row: unknown }> | undefined;

  constructor(sql: Statements, part: number) {
    this.#sql = sql;
    this.#part = part;
  }

  get(key: string): unknown {
    const cached = this.#cache?.get(key);
    if (cached !== undefined) return cached.row;
    const json = this.#sql.select.get(this.#part, key);
    const row: unknown = json === undefined ? undefined : JSON.parse(json);
    this.#remember(key, row, json);
    return row;
  }

  scan({ prefix = "", after, reverse = false, limit = -1 }: Range = {}): Entry<unknown>[] {
    const end = prefix + lastCharacter;
    const from = !reverse && after !== undefined && after > prefix ? after : prefix;
    const to = reverse && after !== undefined && after < end ? after : end;
    const found = this.#sql[reverse ? "backwards" : "forwards"].all(this.#part, from, to, after ?? null, limit);
    return found.map(([key, json]) => [key, JSON.parse(json)]);
  }

  write(key: string, row: unknown): void {
    const json = row === null ? undefined : JSON.stringify(row);
    if (json === undefined) this.#sql.delete.run(this.#part, key);
    else this.#sql.upsert.run(this.#part, key, json);
    // Rows that nobody has read stay out of the cache, so a stream of new rows cannot evict the hot ones.
    if (this.#cache?.has(key)) this.#remember(key, row ?? undefined, json);
  }

  #remember(key: string, row: unknown, json = ""): void {
    this.#cache ??= new LRUCache({ maxSize: cachedCharsPerTableMax });
    this.#cache.set(key, { row }, { size: json.length + cachedCharsPerRow });
  }
}

/** The projections' tables in a disposable SQLite file. Changes gather in memory until `flush`. */
export class StateFile {
  readonly tables: Tables;
  readonly #db: Database.Database;
  readonly #subtrees: Table<unknown>;
  readonly #parts: { readonly stored: StoredTable; readonly unflushed: Layer<unknown> }[] = [];
  /** What the open transaction of a long flush holds already. */
  readonly #written = new Map<StoredTable, Map<string, unknown>>();

  /** An empty path gives a temporary file. A file that is damaged, or of another version, is started afresh. */
  static open(path: string): StateFile {
    try {
      return new StateFile(path);
    } catch {
      return StateFile.create(path);
    }
  }

  static create(path: string): StateFile {
    StateFile.remove(path);
    return new StateFile(path);
  }

  static remove(path: string): void {
    if (path !== "") for (const suffix of ["", "-wal", "-shm"]) rmSync(path + suffix, { force: true });
  }

  private constructor(path: string) {
    const db = new Database(path);
    this.#db = db;
    try {
      const version = `${projectionVersion} entries: ${tableNames.join(" ")} subtrees`;
      db.pragma("journal_mode = WAL");
      db.pragma("synchronous = NORMAL");
      db.pragma("cache_size = -4096");
      db.exec(schema);
      db.prepare(
        `INSERT INTO reflects SELECT ?, '{"size":0,"peaks":[]}' WHERE NOT EXISTS (SELECT 1 FROM reflects)`,
      ).run(version);
      if (db.prepare("SELECT version FROM reflects").pluck().get() !== version) throw new Error("stale state");
      const sql = prepareStatements(db);
      const open = (): Table<unknown> => {
        const stored = new StoredTable(sql, this.#parts.length);
        const unflushed = new Layer(stored);
        this.#parts.push({ stored, unflushed });
        return unflushed;
      };
      this.tables = tablesOver(open);
      this.#subtrees = open();
    } catch (error) {
      db.close();
      throw error;
    }
  }

  /** The history that the last flush reflects. */
  get frontier(): Frontier {
    return JSON.parse(this.#db.prepare<[], string>("SELECT frontier FROM reflects").pluck().get() as string);
  }

  /**
   * The tree at `frontier`. It and its clones keep their large subtrees here, which makes proofs quick.
   * What a dropped draft keeps lies past the head, and is overwritten before the head gets there.
   */
  tree(): MerkleTree {
    return new MerkleTree(this.frontier, ({ start, end }, root) => this.#subtrees.set(keyOf(end, start), root));
  }

  subtree({ start, end }: Span): string | undefined {
    return this.#subtrees.get(keyOf(end, start)) as string | undefined;
  }

  get unflushedRows(): number {
    return this.#parts.reduce((sum, { unflushed }) => sum + unflushed.changes.size, 0);
  }

  /**
   * Writes the changes and the history that they reflect in one transaction. Past `rowsMax` it answers false, and
   * leaves that open for the next call. The changes stay in memory until it commits, so losing it loses nothing.
   */
  flush(frontier: Frontier, rowsMax: number = Number.POSITIVE_INFINITY): boolean {
    if (!this.#db.inTransaction) {
      this.#written.clear();
      this.#db.exec("BEGIN");
    }
    try {
      if (!this.#write(rowsMax)) return false;
      this.#db.prepare("UPDATE reflects SET frontier = ?").run(JSON.stringify(frontier));
      this.#db.exec("COMMIT");
    } catch (error) {
      if (this.#db.inTransaction) this.#db.exec("ROLLBACK");
      throw error;
    }
    this.#written.clear();
    for (const { unflushed } of this.#parts) unflushed.changes.clear();
    return true;
  }

  #write(rowsMax: number): boolean {
    const fits = this.unflushedRows <= rowsMax;
    let room = rowsMax;
    for (const { stored, unflushed } of this.#parts) {
      const written = this.#written.get(stored) ?? new Map<string, unknown>();
      if (!fits) this.#written.set(stored, written);
      for (const [key, row] of unflushed.changes) {
        if (written.get(key) === row) continue;
        if (room-- === 0) return false;
        stored.write(key, row);
        if (!fits) written.set(key, row);
      }
    }
    return true;
  }

  close(): void {
    this.#db.close();
  }
}
