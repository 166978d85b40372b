import { statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { start, txco, txcoBin } from "../support/processes.js";
import { scratch } from "../support/scratch.js";
import { times } from "../support/tenant.js";
import { cosignedAt, isSignedBy, newSigner, standInLog } from "./counterparts.js";

const history = (size, branch = "a", from = 0) => times(size, (at) => `${at < from ? "a" : branch} ${at}`);
const names = ["grows", "forks", "refuses", "races", "crashes", "restored", "rotates"];
const logs = Object.fromEntries(names.map((name) => [name, standInLog(`example.com/${name}`)]));
const restored = standInLog("example.com/restored/restore-2-at-3-0123456789abcdef");
const rotated = standInLog(logs.rotates.origin);
const data = join(scratch(), "witness");
let key;
let witness;

async function serve() {
  const listed = Object.values(logs).map(({ vkey }) => `${vkey} \r\n`);
  const file = join(scratch({ logs: `\ufeff# Our customers\r\n${listed.join("")}\r\n` }), "logs");
  const flags = ["--data", data, "--addr", "127.0.0.1:0", "--log", file, restored.vkey, "--log", rotated.vkey];
  const process = start(txcoBin, ["witness", "serve", ...flags]);
  const [, url, printedKey] = await process.prints(/ready: (\S+), key (\S+)\n/);
  expect(printedKey).toBe(key);
  witness = { url, ...process };
}

async function post(body) {
  const response = await fetch(`${witness.url}/add-checkpoint`, { method: "POST", body: Buffer.from(body) });
  return { status: response.status, type: response.headers.get("content-type"), body: await response.text() };
}
const statusOf = async (body) => (await post(body)).status;
const served = async (log) => (await fetch(witness.url + log.path)).text();

beforeAll(async () => {
  key = (await txco(["witness", "key", "--data", data, "--name", "witness.example.org"])).stdout.trim();
  await serve();
});

test("its key is private, and keeps its name", async () => {
  expect(key).toMatch(/^witness\.example\.org\+[0-9a-f]{8}\+B/);
  for (const path of ["", "witness.db", "witness.db-wal"]) expect(statSync(join(data, path)).mode & 0o077).toBe(0);
  const [renamed, keyless] = await Promise.all([
    txco(["witness", "key", "--data", data, "--name", "other"]),
    txco(["witness", "serve", "--data", data, "--addr", "127.0.0.1:0", "--log", key]),
  ]);
  expect(renamed).toMatchObject({ code: 1, stderr: expect.stringContaining("is named witness.example.org") });
  expect(keyless).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--log must be what `txco ledger key` prints"),
  });
});

test("it cosigns a log as it grows, and serves the newest checkpoint without strangers' lines", async () => {
  const log = logs.grows;
  expect((await fetch(witness.url + log.path)).status).toBe(404);
  let old = 0;
  for (const size of [1, 2, 3, 7, 8, 8, 21, 64, 100]) {
    const { status, body } = await post(log.request(old, history(size)) + newSigner("stranger", 1).line("x"));
    expect(status).toBe(200);
    expect(Math.abs(cosignedAt(log.checkpoint(history(size)) + body, key) - Date.now() / 1000)).toBeLessThan(60);
    expect(await served(log)).toBe(log.checkpoint(history(size)) + body);
    old = size;
  }
  expect(isSignedBy(await served(log), log.vkey)).toBe(true);
});

test("it refuses a fork and a rollback, however they are put, and logs the fork", async () => {
  const log = logs.forks;
  await post(log.request(0, history(10)));
  const kept = await served(log);
  expect(await statusOf(log.request(10, history(10, "b", 9)))).toBe(422);
  expect(await statusOf(log.request(10, history(15, "b", 4)))).toBe(422);
  expect(await statusOf(log.request(10, history(6)))).toBe(400);
  for (const [old, entries] of [
    [0, history(6)],
    [4, history(15, "b", 4)],
    [0, history(15, "b")],
    [12, history(15)],
  ]) {
    expect(await post(log.request(old, entries))).toEqual({ status: 409, type: "text/x.tlog.size", body: "10\n" });
  }
  expect(await served(log)).toBe(kept);
  await witness.prints(/refused a signed checkpoint/);
});

test("it refuses what is malformed, too large, unknown or not the log's", async () => {
  const log = logs.refuses;
  const good = log.request(0, history(5));
  const hash = `${Buffer.alloc(32).toString("base64")}\n`;
  const empty = `${log.origin}\n0\n${hash}`;
  const cases = [
    ["", 400],
    [good.replace("old 0", "old 00"), 400],
    [good.replaceAll("\n", "\r\n"), 400],
    [good.slice(0, -1), 400],
    [good.replace("\n", `\n${hash.repeat(64)}`), 400],
    [Buffer.concat([Buffer.from(`${good}\u2014 `), Buffer.of(0xff), Buffer.from(" AAAAAAAA\n")]), 400],
    [good.replace("\n", `\n${hash}`), 422],
    [`old 0\n\n${empty}\n${log.signer.line(empty)}`, 422],
    [good.replace("\n5\n", "\n6\n"), 403],
    [standInLog(log.origin).request(0, history(5)), 403],
    [standInLog(log.origin, logs.grows.signer).request(0, history(5)), 403],
    [standInLog("example.com/unknown").request(0, history(5)), 404],
    [good + "x".repeat(128 * 1024), 413],
  ];
  for (const [body, status] of cases)
    expect([String(body).slice(0, 300), await statusOf(body)]).toEqual([String(body).slice(0, 300), status]);
  expect(await statusOf(good)).toBe(200);
});

test("of many forks that are sent at once, to two processes on one folder, it cosigns one", async () => {
  const log = logs.races;
  await post(log.request(0, history(4)));
  const first = witness;
  await serve();
  const forks = times(40, (index) => history(5 + index, `branch ${index}`, 4));
  const send = (entries, index) =>
    fetch(`${[first, witness][index % 2].url}/add-checkpoint`, { method: "POST", body: log.request(4, entries) });
  const statuses = (await Promise.all(forks.map(send))).map(({ status }) => status);
  expect(statuses.toSorted()).toEqual([200, ...times(39, () => 409)]);
  expect(await served(log)).toContain(log.checkpoint(forks[statuses.indexOf(200)]));
  expect(await first.stop()).toMatchObject({ code: 0 });
});

test("it remembers, through kill -9, all that it cosigned", async () => {
  const log = logs.crashes;
  let size = 0;
  while ((await statusOf(log.request(size, history(size + 1))).catch(() => 0)) === 200) {
    if (++size === 20) setImmediate(() => witness.stop("SIGKILL"));
  }
  await witness.ended;
  await serve();
  const held = Number((await post(log.request(0, history(30)))).body);
  expect([size, size + 1]).toContain(held);
  expect(await statusOf(log.request(held, history(held + 1, "b", held - 1)))).toBe(422);
});

test("a new key goes on from the old one's checkpoint", async () => {
  await post(logs.rotates.request(0, history(5)));
  expect(await statusOf(rotated.request(0, history(6, "b")))).toBe(409);
  expect(await statusOf(rotated.request(5, history(6)))).toBe(200);
});

test("it follows a restore only to an origin that it was given, and then no longer cosigns the old one", async () => {
  const log = logs.restored;
  await post(log.request(0, history(5)));
  const madeUp = restored.origin.replace(/f$/, "0");
  expect(await statusOf(standInLog(madeUp, newSigner(madeUp, 1, log.signer.pair)).request(0, history(4, "b", 3)))).toBe(
    404,
  );
  expect(await statusOf(log.request(5, history(6)))).toBe(200);

  expect(await statusOf(restored.request(0, history(4, "b", 3)))).toBe(200);
  expect(await post(log.request(6, history(7)))).toMatchObject({
    status: 410,
    body: expect.stringContaining(restored.origin),
  });
  expect(await served(log)).toContain(log.checkpoint(history(6)));
});
