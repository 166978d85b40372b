import type { Database, Statement } from "better-sqlite3";
import type { BlobKind } from "../store.js";

type BlobKey = [tenant: string, kind: BlobKind, id: string];

export interface Statements {
  readonly head: Statement<[tenant: string], number>;
  readonly append: Statement<[tenant: string, position: number, body: string, commitTag: string | null]>;
  readonly read: Statement<[tenant: string, position: number, limit: number], [number, string, string | null]>;
  readonly put: Statement<[...BlobKey, bytes: Buffer]>;
  readonly get: Statement<BlobKey, Buffer>;
  readonly list: Statement<[...BlobKey, limit: number], string>;
  readonly erase: Statement<BlobKey>;
  readonly addProbe: Statement<[bytes: number]>;
  readonly removeProbe: Statement<[]>;
  readonly dataVersion: Statement<[], number>;
}

export function prepareStatements(db: Database): Statements {
  const column = <Parameters extends unknown[], Value>(sql: string): Statement<Parameters, Value> =>
    db.prepare(sql).pluck() as Statement<Parameters, Value>;
  return {
    head: column("SELECT coalesce(max(position) + 1, 0) FROM events WHERE tenant = ?"),
    append: db.prepare("INSERT INTO events (tenant, position, body, seal) VALUES (?, ?, ?, ?)"),
    read: db
      .prepare<[string, number, number], [number, string, string | null]>(
        `SELECT position, CAST(body AS TEXT), CAST(seal AS TEXT) FROM events
         WHERE tenant = ? AND position >= ? ORDER BY position LIMIT ?`,
      )
      .raw(),
    put: db.prepare("INSERT INTO blobs VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING"),
    get: column("SELECT bytes FROM blobs WHERE tenant = ? AND shelf = ? AND id = ? AND NOT erased"),
    list: column("SELECT id FROM blobs WHERE tenant = ? AND shelf = ? AND id > ? AND NOT erased ORDER BY id LIMIT ?"),
    // Zeros of the same length are written in place. A smaller row would make SQLite move its neighbours
    // between pages, and leave copies of them that even secure_delete does not clear.
    erase: db.prepare(`INSERT INTO blobs VALUES (?, ?, ?, 1, x'')
                       ON CONFLICT DO UPDATE SET erased = 1, bytes = zeroblob(length(bytes))`),
    addProbe: db.prepare("INSERT INTO blobs VALUES ('', 'probe', '', 1, zeroblob(?))"),
    removeProbe: db.prepare("DELETE FROM blobs WHERE tenant = '' AND shelf = 'probe'"),
    dataVersion: column("PRAGMA data_version"),
  };
}
