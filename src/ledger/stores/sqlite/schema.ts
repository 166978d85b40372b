import type { Database } from "better-sqlite3";
import { StoreError } from "../store.js";

const schemaVersion = 1;
/** "txco" in ASCII, in the header field that SQLite keeps for naming a file's format. */
const applicationId = 0x7478636f;

const schema = `
  CREATE TABLE identity (id TEXT NOT NULL);
  INSERT INTO identity VALUES (hex(randomblob(16)));

  CREATE TABLE events (
    tenant TEXT NOT NULL,
    position INTEGER NOT NULL,
    body TEXT NOT NULL,
    seal TEXT,
    UNIQUE (tenant, position)
  );
  CREATE TRIGGER events_no_update BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
  CREATE TRIGGER events_no_delete BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

  CREATE TABLE blobs (
    tenant TEXT NOT NULL,
    shelf TEXT NOT NULL,
    id TEXT NOT NULL,
    erased INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (tenant, shelf, id)
  );

  PRAGMA application_id = ${applicationId};
  PRAGMA user_version = ${schemaVersion};
`;

/** Whether the file holds a ledger's tables. It is false for an empty file; anything else is refused. */
export function hasSchema(db: Database): boolean {
  const { application, version, tables } = db
    .prepare(`SELECT application_id AS application, user_version AS version,
                     (SELECT count(*) FROM sqlite_schema) AS tables
              FROM pragma_application_id, pragma_user_version`)
    .get() as { application: number; version: number; tables: number };
  if (tables === 0) return false;
  if (application !== applicationId) {
    throw new StoreError("rejected", `${db.name} is another program's database. Give the ledger a file of its own.`);
  }
  if (version > schemaVersion) {
    throw new StoreError(
      "rejected",
      `${db.name} has schema version ${version}, and this txco reads up to ${schemaVersion}. Upgrade txco.`,
    );
  }
  return true;
}

export function createSchema(db: Database): void {
  // Another process may have made the tables while this one waited for the lock.
  db.transaction((): unknown => hasSchema(db) || db.exec(schema)).immediate();
  // The identity must be in the main file, where it shows whether that file was overwritten.
  db.pragma("wal_checkpoint(TRUNCATE)");
}
