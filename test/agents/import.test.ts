import { readdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { beforeAll, describe, expect, test } from "vitest";
import { cutOver } from "../../src/lifecycle/agmsg/cutover.js";
import { importInstall } from "../../src/lifecycle/agmsg/import.js";
import { Host } from "../../src/lifecycle/host.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { start } from "../support/processes.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { ledgerCrew } from "./support.js";

let node;
let host;
beforeAll(async () => {
  node = await startNode();
  host = new Host(node.data);
});

const team = "old crew";
const roster = {
  name: team,
  agents: {
    ana: {
      registrations: [
        { type: "codex", project: "/a" },
        { type: "claude-code", project: "/b" },
      ],
    },
    bo: { type: "codex", project: "/a" },
  },
};
const rosterFile = { [`teams/${team}/config.json`]: JSON.stringify(roster) };

/** Stays open in WAL mode, as agmsg's own may be, so that its rows are only in the log. */
function database(path) {
  const db = new Database(path);
  atEnd(() => db.close());
  db.pragma("journal_mode = WAL");
  db.exec(`CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, from_agent TEXT NOT NULL,
    to_agent TEXT NOT NULL, body TEXT NOT NULL, created_at TEXT NOT NULL, read_at TEXT)`);
  const insert = db.prepare("INSERT INTO messages VALUES (NULL, @team, @from, @to, @body, @at, @read)");
  const send = (body, row) =>
    insert.run({ team, from: "ana", to: "bo", body, at: "2026-04-07T00:00:00Z", read: null, ...row });
  return { db, send };
}

async function installed(files) {
  const skills = scratch();
  const root = join(skills, "agmsg");
  writeFiles(root, { ...rosterFile, "db/config.yaml": "", ...files });
  const crew = await ledgerCrew(node);
  const source = { host: host.id, root };
  return {
    ...{ crew, skills, root, source },
    ...database(join(root, "db/messages.db")),
    importNow: (from = source) => importInstall(crew.admin, from),
    cutOver: async () => cutOver(crew.admin, host, await crew.admin.call("agent/list", { team })),
    history: async (of = team) => (await crew.admin.call("agent/history", { team: of, limit: 100 })).items,
  };
}

function snapshot(root) {
  const files = readdirSync(root, { recursive: true }).sort();
  return files.map((file) => [file, statSync(join(root, file)).isFile() && readFileSync(join(root, file), "hex")]);
}

describe("schema migration", () => {
  test("an existing installation upgrades without losing history, unchanged, and safely again", async () => {
    const { crew, root, send, db, history } = await installed({
      [`teams/${team}/config.json`]: `\ufeff${JSON.stringify(roster)}\r\n`,
    });
    send("seen", { read: "2026-04-07T00:01:00Z" });
    send("ctrl:despawn", { from: "lead" });
    send("earliest", { at: "2026-04-06 23:00:00", to: "gone" });
    send("roster deleted", { team: "disbanded" });
    const before = snapshot(root);
    const run = async (folder) => JSON.parse((await crew.cli(["--json", "agent", "import", folder])).stdout).items;
    expect(await run(root)).toMatchObject([
      { team: "disbanded", messages: 1 },
      { team, agents: 2, messages: 3 },
    ]);
    expect(snapshot(root)).toEqual(before);
    expect((await history()).map(({ body, read }) => [body, read])).toEqual([
      ["earliest", false],
      ["seen", true],
      ["ctrl:despawn", false],
    ]);
    expect(await crew.admin.call("agent/list", { team })).toMatchObject({
      mode: "dormant",
      items: [
        { agent: "ana", registrations: roster.agents.ana.registrations },
        { agent: "bo", state: "imported", type: "codex", unread: 1 },
      ],
    });

    db.exec("UPDATE messages SET read_at = 'now' WHERE body = 'earliest'");
    const link = join(scratch(), "link");
    symlinkSync(root, link);
    expect((await run(link))[1]).toEqual({ team, agents: 0, messages: 0, marked_read: 1, problems: [] });
  });

  test("imported history confers no authority, and its ctrl:despawn is printed and does nothing", async () => {
    const { crew, send, importNow, cutOver } = await installed({ "run/spawn.old%20crew__bo": "%1\t/a\tcodex\n" });
    send("ctrl:despawn");
    await importNow();
    expect(await crew.events(/^(SeatIssued|Spawn|Control)/)).toHaveLength(1);
    const ana = await crew.join("ana", { team });
    await expect(crew.provision("bo", { by: ana, team })).rejects.toThrow(/is dormant/);
    await cutOver();
    const bo = await crew.spawn("bo", { by: ana, team });
    expect((await bo.seat.call("agent/inbox", { team })).items).toMatchObject([
      { body: "ctrl:despawn", from: "ana", imported: true },
    ]);
    expect((await crew.cli(["agent", "history", team])).stdout).toMatch(/ana \(imported\) +bo +ctrl:despawn/);
    expect(await crew.admin.call("agent/status", { team, agent: "bo" })).toMatchObject({
      state: "active",
      controls: [],
    });
  });

  test("a newer store's two message tables are merged, with read state from rows, events and cursors", async () => {
    const { root, db, send, importNow, history } = await installed({ "db/teams/own/keep": "" });
    for (const body of ["linked, under the cursor", "copy of an unread row", "row with a read event"]) send(body);
    db.exec(`CREATE TABLE events (seq, type, id, team, from_agent, to_agent, body, msg_id, agent, at, legacy_id);
      CREATE TABLE read_cursors (team, agent, local_position); INSERT INTO read_cursors VALUES ('${team}', 'bo', 2)`);
    const sent = db.prepare(
      `INSERT INTO events VALUES (?, 'message_sent', ?, '${team}', 'ana', 'bo', ?, NULL, NULL, '2026-04-08T00:00:00Z', ?)`,
    );
    sent.run(1, "a", "linked, under the cursor", 1);
    sent.run(-2, "b", "copy of an unread row", 2);
    sent.run(2, "c", "event under the cursor", null);
    sent.run(3, "d", "event with a read event", null);
    sent.run(4, "e", "unread event", null);
    const read = db.prepare(
      `INSERT INTO events (seq, type, team, agent, msg_id) VALUES (9, 'message_read', '${team}', ?, ?)`,
    );
    for (const [agent, id] of [
      ["bo", "3"],
      ["bo", "d"],
      ["ana", "e"],
    ])
      read.run(agent, id);
    database(join(root, "db/teams/own/messages.db")).send("partitioned", { team: "own" });

    await importNow();
    expect((await history()).map(({ body, read }) => `${body}: ${read}`)).toEqual([
      "linked, under the cursor: true",
      "copy of an unread row: false",
      "row with a read event: true",
      "event under the cursor: true",
      "event with a read event: true",
      "unread event: false",
    ]);
    expect(await history("own")).toMatchObject([{ body: "partitioned" }]);
  });

  test("a JSONL store is read with its read events, cursors and pulled messages, and a torn one is named", async () => {
    const sent = (id, more) => ({ type: "message_sent", id, team, from: "ana", to: "bo", body: id, at, ...more });
    const at = "2026-04-08T00:00:00Z";
    const pulled = [{ status: "imported", local_event: sent("pulled") }, { status: "rejected" }];
    const log = [
      sent("another team's", { team: "other" }),
      sent("under the cursor"),
      sent("unread"),
      sent("with a read event"),
      { type: "message_read", id: "r", msg_id: "with a read event", team, agent: "bo", at },
      { type: "sync_pull_commit", messages: pulled },
    ];
    const text = `\ufeff${log.map((line) => JSON.stringify(line)).join("\r\n")}\r\n\r\n`;
    const { root, importNow, history } = await installed({
      "db/events.jsonl": text,
      "db/read-cursors.tsv": `${team}\tbo\t2\r\n`,
    });
    await importNow();
    await importNow();
    expect((await history()).map(({ body, read }) => `${body}: ${read}`)).toEqual([
      "under the cursor: true",
      "unread: false",
      "with a read event: true",
      "pulled: false",
    ]);
    writeFiles(root, { "db/events.jsonl": `${text}{"type":"mess` });
    await expect(importNow()).rejects.toThrow(/events.jsonl .*line 8 is not an event/);
  });

  test("what cannot be imported is named, the rest is imported, and a team that was made here is left alone", async () => {
    const { crew, root, db, send, history } = await installed({
      "teams/crew/config.json": JSON.stringify(roster),
      "teams/torn/config.json": "{",
    });
    db.transaction(() => Array.from({ length: 250 }, (_, index) => send(`m${index}`)))();
    send("x".repeat(1024 * 1024 + 1));
    const { code, stderr } = await crew.cli(["agent", "import", root]);
    expect(code).toBe(1);
    expect(stderr).toMatch(
      /crew was created here.*message 251 .*at most 1048576 bytes.*torn\/config.json is not an agmsg roster/s,
    );
    expect((await history()).at(-1).body).toBe("m249");
    expect((await crew.admin.call("agent/list", { team: "crew" })).count).toBe(1);
  });
});

describe("the cutover", () => {
  test("waits for legacy watchers and for a last import that finds nothing, and advances the epoch at each step", async () => {
    const { crew, root, send, importNow, cutOver } = await installed({
      "scripts/watch.sh": 'echo up; read -r line < "$0.fifo"',
    });
    await importNow();
    await start("mkfifo", [join(root, "scripts/watch.sh.fifo")]).ended;
    const broad = start("sh", ["scripts/watch.sh"], { cwd: root });
    await broad.prints(/up/);
    await expect(cutOver()).rejects.toThrow(`the process ${broad.child.pid} runs`);
    expect(await crew.admin.call("agent/list", { team })).toMatchObject({ mode: "preparing", epoch: 2 });
    await broad.stop();

    const lock = (owner) => writeFiles(root, { "run/actas.old%20crew__bo.session": owner });
    lock(`session.${process.pid}\n`);
    const { message } = await cutOver().catch((error) => error);
    expect(message).toContain(`an agent's session, the process ${process.pid}, holds`);
    expect(message).toContain("end that agent, or remove the file");
    expect(message).not.toMatch(/stop/i);
    lock("session-with-no-pid");
    await expect(cutOver()).rejects.toThrow(/may be alive/);
    lock(`session.${broad.child.pid}`);
    send("one more");
    await expect(cutOver()).rejects.toThrow(/a last import found new data/);
    await expect(crew.admin.call("agent/mode", { team, mode: "typed" })).rejects.toThrow(/has to check/);

    const { stdout } = await crew.cli(["--json", "agent", "mode", team, "typed"], { env: { HOME: scratch() } });
    expect(JSON.parse(stdout)).toMatchObject({ mode: "typed", epoch: 3 });
  });

  test("takes an install that was moved, with a link left in its place, for the same install", async () => {
    const { crew, root, send, importNow, cutOver } = await installed();
    send("before the move");
    await importNow();
    const moved = join(scratch(), "agmsg");
    renameSync(root, moved);
    symlinkSync(moved, root);
    // A claim that an earlier release recorded for the new path.
    await expect(crew.admin.call("agent/import", { team, source: { host: host.id, root: moved } })).rejects.toThrow();
    for (const folder of [root, moved]) {
      const { stdout } = await crew.cli(["--json", "agent", "import", folder]);
      expect(JSON.parse(stdout).items).toEqual([{ team, agents: 0, messages: 0, marked_read: 0, problems: [] }]);
    }
    expect((await cutOver()).mode).toBe("typed");
  });

  test("never advises removing a team from a folder that only links to it, and looks for watchers there", async () => {
    const { skills, root, importNow, cutOver } = await installed();
    await importNow();
    const linked = join(skills, "linked");
    writeFiles(linked, { "db/config.yaml": "", "run/ready.old%20crew__bo": "" });
    symlinkSync(join(root, "teams"), join(linked, "teams"));
    await expect(cutOver()).rejects.toThrow(/linked shares this team's roster by a symbolic link/);
    rmSync(join(linked, "db"), { recursive: true });
    symlinkSync(join(root, "db"), join(linked, "db"));
    expect((await importNow({ host: host.id, root: linked }))[0].problems).toEqual([]);
    await expect(cutOver()).rejects.toThrow(/linked\/run\/ready/);
    rmSync(join(linked, "run"), { recursive: true });
    expect((await cutOver()).mode).toBe("typed");
  });

  test("waits until no other install claims the team, and runs only on the install's host", async () => {
    const { crew, skills, root, importNow, cutOver: here } = await installed();
    await importNow();
    const view = await crew.admin.call("agent/list", { team });
    await expect(cutOver(crew.admin, new Host(scratch()), view)).rejects.toThrow(/another host/);

    symlinkSync(root, join(skills, "alias"));
    writeFiles(join(skills, "second"), rosterFile);
    await expect(here()).rejects.toThrow(/: \S+second also has this team/);
    rmSync(join(skills, "second"), { recursive: true });

    const distant = join(scratch(), "agmsg");
    writeFiles(distant, rosterFile);
    expect((await importNow({ host: host.id, root: distant }))[0].problems).toEqual([
      expect.stringContaining(`imported from ${root}`),
    ]);
    await expect(here()).rejects.toThrow(/also claims the team/);
    rmSync(distant, { recursive: true });
    expect((await here()).mode).toBe("typed");
  });
});
