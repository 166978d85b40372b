import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { callMsMax } from "../limits.js";
import { EmptyStoreError } from "../store.js";
import { createSchema, hasSchema } from "./schema.js";
import { createSlotTable } from "./slot-table.js";

const lockRetryMs = 20;

/** Opens the ledger file. A writer makes it first if it is missing. */
export async function connect(file: string, readOnly: boolean): Promise<Database.Database> {
  if (!readOnly) createPrivately(file);
  const db = new Database(file, { readonly: readOnly, fileMustExist: true, timeout: callMsMax });
  try {
    const ready = hasSchema(db);
    if (readOnly && !ready) throw new EmptyStoreError(file);
    // A reader goes through the file once, so a large cache would only cost memory.
    if (readOnly) return db.exec("PRAGMA cache_size = -1024");
    await useWal(db);
    db.pragma("synchronous = FULL");
    db.pragma("fullfsync = ON");
    db.pragma("secure_delete = ON");
    if (!ready) createSchema(db);
    db.exec(createSlotTable);
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** SQLite gives its WAL the mode of this file. An existing file is never opened: closing it would drop SQLite's locks. */
function createPrivately(file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  if (!existsSync(file)) writeFileSync(file, "", { flag: "a", mode: 0o600 });
}

/** SQLite does not wait for this lock itself, so processes that start together take turns here. */
async function useWal(db: Database.Database): Promise<void> {
  const deadline = performance.now() + callMsMax;
  for (;;) {
    try {
      db.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error;
      await sleep(lockRetryMs);
    }
  }
}

export function isBusy(error: unknown): boolean {
  return error instanceof Database.SqliteError && error.code.startsWith("SQLITE_BUSY");
}
