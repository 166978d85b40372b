import { copyFileSync, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "better-sqlite3";
import { z } from "zod";
import { LifecycleError } from "../errors.js";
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

/** The files of the shared store, then of each team's own. */
function storeFiles(root: string): string[] {
  const db = process.env.AGMSG_STORAGE_PATH || join(root, "db");
  const folders = [db, ...namesIn(join(db, "teams")).map((team) => join(db, "teams", team))];
  return folders.flatMap((folder) => namesIn(folder).map((name) => join(folder, name)));
}

/** What agmsg's JSONL driver may have written, which is not read. */
export function jsonlFiles(root: string): string[] {
  return storeFiles(root).filter((path) => path.endsWith(".jsonl"));
}

export function storePaths(root: string): string[] {
  const paths = storeFiles(root).filter((path) => path.endsWith("/messages.db"));
  const [jsonl] = jsonlFiles(root);
  if (jsonl === undefined || paths.length > 0) return paths;
  throw new LifecycleError(
    "unsupported",
    `${jsonl} is from agmsg's JSONL driver; move the history to its SQLite one first`,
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

/** One agmsg database, as it stood when it was opened. */
export class MessageStore {
  readonly #folder = mkdtempSync(join(tmpdir(), "txco-import-"));
  readonly #db: Database.Database;

  constructor(path: string) {
    const copy = join(this.#folder, "messages.db");
    try {
      copyAtRest(path, copy);
      this.#db = new Database(copy).exec(newestTables);
      const linked = this.#db.prepare("SELECT 1 FROM pragma_table_info('events') WHERE name = 'legacy_id'").get();
      this.#db.exec(`${linked ? "" : "ALTER TABLE events ADD COLUMN legacy_id INTEGER;"} ${everyMessage}`);
    } catch (error) {
      rmSync(this.#folder, { recursive: true });
      throw new LifecycleError("bad_store", `${path} cannot be read as an agmsg database: ${(error as Error).message}`);
    }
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
