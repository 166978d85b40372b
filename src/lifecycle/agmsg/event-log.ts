import { createReadStream, existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type Database from "better-sqlite3";
import * as z from "zod";
import { parseJsonAs } from "../../system/parse-json.js";

const field = z.union([z.string(), z.number()]).transform(String).nullable().default(null);
const event = z.object({
  type: z.string(),
  ...{ id: field, team: field, from: field, to: field, body: field, msg_id: field, agent: field, at: field },
});

/** A pull from agmsg's sync server is one line, which holds the events that it brought. */
const logLine = event.extend({
  messages: z.array(z.object({ status: z.string().optional(), local_event: event.nullish() })).default([]),
});

function eventsIn(line: string, number: number): z.infer<typeof event>[] {
  const parsed = parseJsonAs(logLine, line);
  if (parsed === undefined) throw new Error(`line ${number} is not an event`);
  const { messages, ...own } = parsed;
  if (own.type !== "sync_pull_commit") return [own];
  return messages.flatMap(({ status, local_event }) => (status === "imported" && local_event) || []);
}

/** Copies the store of agmsg's JSONL driver into the tables that its SQLite one has. */
export async function loadEventLog(db: Database.Database, path: string): Promise<void> {
  const addEvent = db.prepare(`INSERT INTO events (seq, type, id, team, from_agent, to_agent, body, msg_id, agent, at)
    VALUES (@seq, @type, @id, @team, @from, @to, @body, @msg_id, @agent, @at)`);
  db.exec("BEGIN");
  // A cursor of this driver counts the messages in the log, whatever their team.
  let [number, seq] = [0, 0];
  for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
    number++;
    for (const found of line.trim() === "" ? [] : eventsIn(line.trim(), number)) {
      if (found.type === "message_sent") seq++;
      addEvent.run({ ...found, seq });
    }
  }

  const cursors = join(dirname(path), "read-cursors.tsv");
  const addCursor = db.prepare("INSERT INTO read_cursors VALUES (?, ?, ?)");
  for (const line of existsSync(cursors) ? readFileSync(cursors, "utf8").trim().split("\n") : []) {
    const [team, agent = "", position = ""] = line.split("\t");
    addCursor.run(team, agent, position);
  }
  db.exec("COMMIT");
}
