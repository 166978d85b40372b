import { execFile } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { scratch } from "../support/scratch.js";
import { blob, commit, failureOf, open, readAll, rowsOf } from "./fixtures.js";

const run = promisify(execFile);
const built = JSON.stringify(new URL("../../dist/ledger/stores/open.js", import.meta.url).href);

async function ledger() {
  const folder = scratch();
  const file = join(folder, "ledger.db");
  const url = `sqlite:${file}`;
  const store = await open(url);
  await store.append("default", commit(0, 3));
  return { folder, file, url, store };
}

function direct(file) {
  const db = new Database(file);
  onTestFinished(() => void db.close());
  return db;
}

/** Runs `code` in a process of its own, with the `store` open, and gives what it prints. */
async function inProcess(url, code, limits = "") {
  const program = `const store = await (await import(${built})).openStore(process.argv[1]);
    const append = (position, body) => store.append("default", { position, events: [{ body }], commitTag: "s", sealed: [] });
    ${code}`;
  const args = [process.execPath, "--input-type=module", "-e", program, url];
  return JSON.parse((await run("sh", ["-c", `${limits} exec "$@"`, "sh", ...args])).stdout);
}

test("the ledger's files are private", async () => {
  const { folder } = await ledger();
  const modes = readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mode & 0o777]);
  expect(Object.fromEntries(modes)).toEqual({ "ledger.db": 0o600, "ledger.db-shm": 0o600, "ledger.db-wal": 0o600 });
});

test("events cannot be updated or deleted, and a gap made past the guard shows in the positions", async () => {
  const { file, store } = await ledger();
  const db = direct(file);
  expect(() => db.exec("UPDATE events SET body = 'x'")).toThrow("append-only");
  expect(() => db.exec("DELETE FROM events")).toThrow("append-only");
  db.exec("DROP TRIGGER events_no_delete; DELETE FROM events WHERE position = 1");
  expect((await store.read("default", 0, 9)).map(({ position }) => position)).toEqual([0, 2]);
  expect(await store.append("default", commit(1))).toBe("conflict");
});

test("a newer schema, another program's database and a file that is no database are refused untouched", async () => {
  const { file, store } = await ledger();
  await store.close();
  direct(file).exec("PRAGMA user_version = 2").close();
  const folder = scratch({ "notes.txt": "These are somebody's notes.\n".repeat(20) });
  direct(join(folder, "other.db")).exec("CREATE TABLE people (name)").close();
  for (const [path, cause] of [
    [file, "schema version 2"],
    [join(folder, "other.db"), "another program's database"],
    [join(folder, "notes.txt"), "not a database"],
  ]) {
    const before = readFileSync(path);
    expect((await failureOf(openStore(`sqlite:${path}`))).message).toContain(cause);
    expect(readFileSync(path).equals(before)).toBe(true);
  }
});

test("a read-only opening makes no file", async () => {
  const file = join(scratch(), "ledger.db");
  expect((await failureOf(openStore(`sqlite:${file}`, { readOnly: true }))).message).toContain(file);
  expect(existsSync(file)).toBe(false);
});

test("an erased value is in none of the files", async () => {
  const { folder, store } = await ledger();
  const values = Array.from({ length: 300 }, (_, index) => blob(index % 50 === 0 ? 20_000 : 40 + ((index * 37) % 900)));
  for (const value of values) await store.put("default", "sealed", value);
  const erased = values.filter((_, index) => index % 3 !== 1);
  for (const { id } of erased) await store.erase("default", "sealed", id);
  const disk = Buffer.concat(readdirSync(folder).map((name) => readFileSync(join(folder, name))));
  const onDisk = values.filter(
    ({ bytes }) => disk.includes(bytes.subarray(0, 16)) || disk.includes(bytes.subarray(-16)),
  );
  expect(onDisk.map(({ id }) => id)).toEqual(values.filter((value) => !erased.includes(value)).map(({ id }) => id));
});

function replace(path) {
  copyFileSync(path, `${path}.new`);
  renameSync(`${path}.new`, path);
}

test.each([
  ["the file is deleted", (file) => rmSync(file)],
  ["the WAL is deleted", (file) => rmSync(`${file}-wal`)],
  ["the WAL's index is deleted", (file) => rmSync(`${file}-shm`)],
  ["the file is replaced", (file) => replace(file)],
  ["the WAL is replaced", (file) => replace(`${file}-wal`)],
  ["the file is emptied", (file) => truncateSync(file)],
  ["the WAL is emptied", (file) => truncateSync(`${file}-wal`)],
  ["another ledger is copied over the file", async (file) => copyFileSync((await ledger()).file, file)],
])("once %s, no call succeeds", async (_, damage) => {
  const { file, store } = await ledger();
  await damage(file);
  await failureOf(store.append("default", commit(3)));
  await failureOf(store.append("default", commit(3)));
  await failureOf(store.put("default", "sealed", blob()));
  await failureOf(store.head("default"));
});

test("once an older copy of the same size is written over the file, no append succeeds", async () => {
  const { file, store } = await ledger();
  const checkpoint = () => store.erase("default", "sealed", "absent");
  await checkpoint();
  copyFileSync(file, `${file}.old`);
  await store.append("default", commit(3));
  await checkpoint();
  await run("cp", [`${file}.old`, file]);
  expect((await failureOf(store.append("default", commit(4)))).message).toContain("overwritten");
});

test("when the files cannot grow, an append fails and every earlier one is kept", async () => {
  const url = `sqlite:${join(scratch(), "ledger.db")}`;
  const code = `let size = 0;
    try { while (await append(size, "x".repeat(20000)) === "appended") size++; }
    catch (error) { console.log(JSON.stringify({ size, error: error.name })); }`;
  const { size, error } = await inProcess(url, code, "ulimit -f 1024;");
  expect(error).toBe("StoreError");
  expect(size).toBeGreaterThan(0);
  const store = await open(url);
  expect(await readAll(store)).toHaveLength(size);
  expect(await store.append("default", commit(size))).toBe("appended");
});

test("processes that start together on one file each get positions of their own", async () => {
  const url = `sqlite:${join(scratch(), "ledger.db")}`;
  const code = `const won = [];
    while (won.length < 100) {
      const position = await store.head("default");
      if (await append(position, process.pid + " " + position) === "appended") won.push(process.pid + " " + position);
    }
    console.log(JSON.stringify(won));`;
  const won = await Promise.all([1, 2, 3].map(() => inProcess(url, code)));
  expect((await readAll(await open(url))).map(({ body }) => body).sort()).toEqual(won.flat().sort());
});

test("a worker thread reads beside the writer, which goes on after it leaves", async () => {
  const { url, store } = await ledger();
  const next = commit(3, 2);
  await store.append("default", next);
  const code = `const { parentPort, workerData } = require("node:worker_threads");
    import(${built}).then(async ({ openStore }) => {
      const store = await openStore(workerData, { readOnly: true });
      const rows = await store.read("default", 3, 9);
      await store.close();
      parentPort.postMessage(rows);
    });`;
  expect(await once(new Worker(code, { eval: true, workerData: url }), "message")).toEqual([rowsOf(next)]);
  expect(await store.append("default", commit(5))).toBe("appended");
});

test("a file with no slots opens, read-only too, and rewriting a slot does not grow it", async () => {
  const { file, url, store: first } = await ledger();
  await first.close();
  const db = direct(file).exec("DROP TABLE slots");
  const reader = await open(url, { readOnly: true });
  expect([await reader.readSlot("default", "job"), await reader.listSlots("default")]).toEqual([undefined, []]);
  const store = await open(url);
  const pages = db.pragma("page_count");
  for (let version = 1; version <= 50; version++) {
    expect(await store.writeSlot("default", "job", { version, bytes: blob(1000).bytes })).toBe(true);
  }
  expect(db.pragma("page_count")).toEqual(pages);
  expect((await reader.readSlot("default", "job")).version).toBe(50);
});

test("of commits that share a transaction, one that conflicts is left out and the others are stored", async () => {
  const store = await open(`sqlite:${join(scratch(), "ledger.db")}`, { serving: true });
  const commits = Array.from({ length: 200 }, (_, index) => commit(index % 10 === 0 ? 1 : 0, 2));
  const outcomes = await Promise.all(commits.map((each, index) => store.append(`tenant-${index}`, each)));
  expect(outcomes).toEqual(commits.map(({ position }) => (position === 0 ? "appended" : "conflict")));
  for (const [index, each] of commits.entries()) {
    expect(await store.read(`tenant-${index}`, 0, 10)).toEqual(each.position === 0 ? rowsOf(each) : []);
  }
});
