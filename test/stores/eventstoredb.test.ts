import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { startEsdbDouble } from "../support/esdb/double.js";
import { lacks, scratch } from "../support/scratch.js";
import {
  blob,
  commit,
  eventually,
  everythingIn,
  failureOf,
  listed,
  open,
  readAll,
  rowsOf,
  watching,
} from "./fixtures.js";

async function cluster(options = {}) {
  const double = await startEsdbDouble(options);
  onTestFinished(() => double.stop());
  return double;
}

const text = (bytes) => Buffer.from(bytes).toString();

test("a tenant's stream holds each event under its id and type, and only administrators may cut it", async () => {
  const double = await cluster();
  const first = commit(0, 2);
  await (await open(double.url)).append("_system", first);
  const stored = double.log
    .entries("txco.ledger-_system")
    .map(({ id, type, data }) => ({ id, type, body: text(data) }));
  expect(stored).toEqual(first.events);
  const [rules] = double.log.entries("$$txco.ledger-_system");
  expect(JSON.parse(text(rules.data))).toEqual({ $acl: { $d: ["$admins"], $mw: ["$admins"] } });
});

test("erasure tombstones the value's stream, and a tombstoned ledger is an error and not an empty one", async () => {
  const double = await cluster();
  const store = await open(double.url);
  await store.append("default", commit(0, 1, { sealed: [blob(8, "v1")] }));
  await store.erase("default", "sealed", "v1");
  expect([...double.log.tombstones]).toEqual(["txco.sealed-default/v1"]);
  double.log.tombstone("txco.ledger-default");
  expect((await failureOf(store.read("default", 0, 1))).message).toContain("was deleted");
});

test("an append past the server's size limit is rejected", async () => {
  const store = await open((await cluster()).url);
  const error = await failureOf(store.append("default", commit(0, 2, { note: "x".repeat(600_000) })));
  expect(error.outcome).toBe("rejected");
});

test("a commit whose reply is cut is unknown, and is there once after it is sent again", async () => {
  const double = await cluster();
  const store = await open(double.url);
  const lost = commit(0, 3, { sealed: [blob()] });
  const cut = double.cutAfterCommit();
  expect((await failureOf(store.append("default", lost))).outcome).toBe("unknown");
  await cut;
  expect(await store.append("default", lost)).toBe("appended");
  expect(await readAll(store)).toEqual(rowsOf(lost));
});

test("a value cut off between its parts is absent until it is put again", async () => {
  const double = await cluster();
  const store = await open(double.url);
  const value = blob(2_000_000, "large");
  void double.cutAfterCommit(/\/large$/);
  await failureOf(store.put("default", "sealed", value));
  expect(await store.get("default", "sealed", "large")).toBeUndefined();
  expect(await listed(store)).toEqual([]);
  expect(await store.put("default", "sealed", value)).toBe(true);
  expect((await store.get("default", "sealed", "large"))?.equals(value.bytes)).toBe(true);
});

test("calls end while the server hangs, is unreachable or is down, and then recover and leave no read open", async () => {
  const faults = ["hang", "blackHole", "unavailable", "down"].map(async (fault) => {
    const double = await cluster();
    const store = await open(double.url);
    await store.append("default", commit(0));
    double[fault]();
    const calls = [
      store.append("default", commit(1)),
      store.read("default", 0, 9),
      store.head("default"),
      openStore(double.url),
    ];
    const [append] = await Promise.all(calls.map(failureOf));
    expect(append.outcome, fault).toBe("unknown");
    double.heal();
    expect(await store.append("default", commit(1)), fault).toBe("appended");
    await eventually(() => expect(double.openReads(), fault).toBe(0));
  });
  await Promise.all(faults);
});

test("a watch resumes after a restart and after a clean close, and closing the store ends it", async () => {
  const double = await cluster();
  const store = await open(double.url);
  const { hears } = await watching(store, await open(double.url));
  double.restart();
  await hears();
  double.endSubscriptions();
  await hears();
  await store.close();
  await eventually(() => expect(double.openReads()).toBe(0));
});

async function leaderChange(old) {
  const double = await cluster({ nodes: 3 });
  const store = await open(double.url);
  const commits = [commit(0), commit(1)];
  await store.append("default", commits[0]);
  double.changeLeader(old);
  await (await open(double.url)).append("default", commits[1]);
  return { store, commits };
}

test("a read never comes from a stale follower", async () => {
  const { store, commits } = await leaderChange("follower");
  expect(await store.read("default", 0, 9)).toEqual(rowsOf(...commits));
});

test("a deposed leader's head is never believed", async () => {
  const { store } = await leaderChange("deposed");
  expect(await store.read("default", 0, 9)).toHaveLength(1);
  await failureOf(store.head("default"));
  expect(await store.head("default")).toBe(2);
});

test("the new leader is found when the old one dies", async () => {
  const { store } = await leaderChange("dead");
  expect(await eventually(() => store.append("default", commit(2)))).toBe("appended");
});

test.each(["esdb", "esdb+discover", "kurrentdb", "kurrentdb+discover"])(
  "%s:// reaches the leader from a follower",
  async (scheme) => {
    const double = await cluster({ nodes: 2 });
    const store = await open(`${scheme}://${double.hosts[1]}/?TLS=false`);
    expect(await store.append("default", commit(0))).toBe("appended");
  },
);

test.skipIf(lacks("openssl"))(
  "TLS needs the right authority and password, and no failure shows the password",
  async () => {
    const cwd = scratch();
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -days 1
    -subj /CN=localhost -addext subjectAltName=DNS:localhost`;
    execFileSync("openssl", request.split(/\s+/), { cwd, stdio: "ignore" });
    const [key, certificate] = ["key.pem", "ca.pem"].map((name) => readFileSync(join(cwd, name)));
    const double = await cluster({ secure: { key, certificate, login: "txco:hunter2@:/" } });
    const host = double.hosts[0].replace("127.0.0.1", "localhost");
    const authority = `?tlsCAFile=${join(cwd, "ca.pem")}`;

    const store = await open(`esdb://txco:hunter2@:%2F@${host}${authority}`);
    expect(await store.append("default", commit(0))).toBe("appended");
    await watching(store, await open(`esdb://txco:hunter2%40%3A%2F@${host}${authority}`));
    const denied = await failureOf(openStore(`esdb://txco:hunter2@${host}${authority}`));
    const untrusted = await failureOf(openStore(`esdb://txco:hunter2@:%2F@${host}`));
    expect(denied.message).toContain("PERMISSION_DENIED");
    expect(untrusted.message).toContain("UNAVAILABLE");
    expect(everythingIn([store, denied, untrusted])).not.toContain("hunter2");
  },
);

test("closing a store while it looks for the leader fails the call and nothing else", async () => {
  const double = await cluster({ nodes: 2 });
  const store = await open(double.url);
  double.unavailable();
  await failureOf(store.head("default"));
  const append = failureOf(store.append("default", commit(1)));
  await new Promise(setImmediate);
  await store.close();
  expect((await append).message).not.toContain("no answer");
});

test("writers that resend through cuts, outages and leader changes store each commit once", async () => {
  const double = await cluster({ nodes: 3 });
  const store = await open(double.url);
  const faults = [
    () => double.changeLeader(),
    double.restart,
    double.cutAfterCommit,
    double.down,
    () => double.changeLeader("dead"),
  ];
  let sent = 0;
  async function write(tenant) {
    store.watch(tenant, () => {});
    const commits = Array.from({ length: 12 }, (_, index) => commit(index * 2, 2, { sealed: [blob()] }));
    for (const each of commits) {
      if (++sent % 4 === 0) void faults[(sent / 4) % faults.length]();
      await eventually(() => store.append(tenant, each).finally(double.heal));
    }
    return commits;
  }
  const tenants = ["a", "b", "c", "d"];
  const written = await Promise.all(tenants.map(write));
  for (const [index, tenant] of tenants.entries()) {
    expect(await eventually(() => readAll(store, tenant))).toEqual(rowsOf(...written[index]));
  }
});

test("a slot's stream keeps one event, and is written on after a scavenge", async () => {
  const double = await cluster();
  const store = await open(double.url);
  const write = (version) => store.writeSlot("default", "job", { version, bytes: blob().bytes });
  for (const version of [1, 2, 3]) await write(version);
  expect(double.log.firstKept("txco.slots-default/job")).toBe(2);
  double.log.scavenge();
  expect([await write(1), await write(4)]).toEqual([false, true]);
});
