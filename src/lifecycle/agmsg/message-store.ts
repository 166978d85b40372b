import { copyFileSync, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import Database from "better-sqlite3";
import * as z from "zod";
import { LifecycleError } from "../errors.js";
import { loadEventLog } from "./event-log.js";
import { namesIn } from "./install.js";

const copyAttemptsMax = 20;

const row = z.object({
  origin: z.string(),
  from: z.string(),
  to: z.string(),
  at: z.string(),
  body: z.string(),
  read: z.number(),
});
export type LegacyMessage = z.infer<typeof row>;

const [databaseName, logName] = ["messages.db", "events.jsonl"];

/** The shared stores, then each team's own. An install that changed its driver has both kinds. */
export function storePaths(root: string): string[] {
  const db = process.env.AGMSG_STORAGE_PATH || join(root, "db");
  const folders = [db, ...namesIn(join(db, "teams")).map((team) => join(db, "teams", team))];
  return folders.flatMap((folder) =>
    [databaseName, logName].filter((name) => namesIn(folder).includes(name)).map((name) => join(folder, name)),
  );
}

/** Even a read-only connection writes beside a WAL database, so SQLite only ever sees a copy. */
function copyAtRest(path: string, copy: string): void {
  const parts = ["", "-wal"];
  const stamp = (): string =>
    parts
      .map((part) => statSync(path + part, { bigint: true, throwIfNoEntry: false }))
      .map((stat) => `${stat?.mtimeNs} ${stat?.size}`)
      .join();
  for (let attempt = 0; attempt < copyAttemptsMax; attempt++) {
    const before = stamp();
    try {
      for (const part of parts) {
        rmSync(copy + part, { force: true });
        if (existsSync(path + part)) copyFileSync(path + part, copy + part);
      }
    } catch (error) {
      if (stamp() === before) throw error;
    }
    if (stamp() === before) return;
  }
  throw new Error("it keeps changing");
}

/** Gives every revision's store the newest one's tables, so that one query reads them all. */
const newestTables = `
  CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, team, from_agent, to_agent, body, created_at, read_at);
  CREATE TABLE IF NOT EXISTS events (seq, type, id, team, from_agent, to_agent, body, msg_id, agent, at);
  CREATE TABLE IF NOT EXISTS read_cursors (team, agent, local_position);`;

/**
 * A message in both tables is named by its row in `messages`. Its event has a say in whether it was read, unless
 * that is a copy, with a negative `seq`. The time is in the name because a recreated database repeats its ids.
 */
const everyMessage = `
  CREATE TEMP TABLE seen AS SELECT DISTINCT team, agent, CAST(msg_id AS TEXT) AS id FROM events WHERE type = 'message_read';
  CREATE INDEX temp.seen_key ON seen (team, agent, id);
  CREATE TEMP TABLE sent AS SELECT e.*,
      EXISTS (SELECT 1 FROM seen s WHERE (s.team, s.agent, s.id) = (e.team, e.to_agent, CAST(e.id AS TEXT)))
      OR EXISTS (SELECT 1 FROM read_cursors c WHERE (c.team, c.agent) = (e.team, e.to_agent)
        AND e.seq BETWEEN 1 AND CAST(c.local_position AS INTEGER)) AS read
    FROM events e WHERE type = 'message_sent';
  CREATE INDEX temp.sent_key ON sent (legacy_id);
  CREATE TEMP TABLE everything AS
    SELECT team, 'message ' || m.id || ' ' || created_at AS origin, from_agent, to_agent, created_at AS at, body, m.id AS rank,
      read_at IS NOT NULL
      OR EXISTS (SELECT 1 FROM seen s WHERE (s.team, s.agent, s.id) = (m.team, m.to_agent, CAST(m.id AS TEXT)))
      OR EXISTS (SELECT 1 FROM sent e WHERE e.legacy_id = m.id AND e.seq > 0 AND e.read) AS read
    FROM messages m
    UNION ALL
    SELECT team, 'event ' || id, from_agent, to_agent, at, body, seq, read
    FROM sent e WHERE NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = e.legacy_id);
  CREATE INDEX temp.everything_key ON everything (team, at, rank);`;

/** One agmsg store, as it stood when it was opened. */
export class MessageStore {
  readonly #folder: string;
  readonly #db: Database.Database;

  static async open(path: string): Promise<MessageStore> {
    const folder = mkdtempSync(join(tmpdir(), "txco-import-"));
    const copy = join(folder, databaseName);
    const isLog = basename(path) === logName;
    try {
      if (!isLog) copyAtRest(path, copy);
      const db = new Database(copy).exec(newestTables);
      if (isLog) await loadEventLog(db, path);
      const linked = db.prepare("SELECT 1 FROM pragma_table_info('events') WHERE name = 'legacy_id'").get();
      db.exec(`${linked ? "" : "ALTER TABLE events ADD COLUMN legacy_id INTEGER;"} ${everyMessage}`);
      return new MessageStore(folder, db);
    } catch (error) {
      rmSync(folder, { recursive: true });
      const cause = (error as Error).message;
      throw new LifecycleError("bad_store", `${path} is not an agmsg store (${cause}); mend it, and import again`);
    }
  }

  private constructor(folder: string, db: Database.Database) {
    this.#folder = folder;
    this.#db = db;
  }

  teams(): string[] {
    return this.#db
      .prepare<[], string>("SELECT DISTINCT CAST(team AS TEXT) FROM everything WHERE team IS NOT NULL")
      .pluck()
      .all();
  }

  /** Oldest first. */
  *messages(team: string): Generator<LegacyMessage> {
    const columns = { origin: "origin", from: "from_agent", to: "to_agent", at: "at", body: "body" };
    const asText = Object.entries(columns).map(
      ([name, column]) => `COALESCE(CAST(${column} AS TEXT), '') AS "${name}"`,
    );
    const select = this.#db.prepare(
      `SELECT ${asText.join(", ")}, read FROM everything e WHERE team = ? ORDER BY e.at, rank`,
    );
    for (const found of select.iterate(team)) yield row.parse(found);
  }

  close(): void {
    this.#db.close();
    rmSync(this.#folder, { recursive: true });
  }
}
