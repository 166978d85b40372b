import { hash, randomBytes } from "node:crypto";
import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { copyLedgers } from "../../src/ledger/maintenance/copy.js";
import { markUnfinished } from "../../src/ledger/unfinished.js";
import { eventually, inStore, newPath, readiness } from "../fleet/support.js";
import { newAuthority } from "../support/certificates.js";
import { freePorts, startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { lacksPostgres, sql, startPostgres } from "../support/postgres.js";
import { start, txcoBin } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";
import { doctor, reportOf } from "./support.js";

let running;
let stopped;

beforeAll(async () => {
  [running, stopped] = [await startNode(), await startNode()];
  await stopped.stop();
});

const examine = (data, flags = [], env = {}) => {
  const ports = { TXCO_ADMIN_ADDR: "127.0.0.1:0", TXCO_WEB_ADDR: "127.0.0.1:0" };
  return doctor(["--data", data, ...flags], { ...ports, ...env });
};

/** A stopped node's data folder, to be broken. */
function copy() {
  const data = newPath("data");
  cpSync(stopped.data, data, { recursive: true });
  return data;
}

/** SQLite makes an empty log and its index for any reader. */
function contentsOf(data) {
  const files = readdirSync(data, { recursive: true }).filter((file) => !/ledger\.db-(wal|shm)$/.test(file));
  const content = (path) => statSync(path).isFile() && hash("sha256", readFileSync(path));
  return files.map((file) => [file, content(join(data, file))]);
}

test("the command passes a sound node, and shows no key or token", async () => {
  const sound = await running.cli(["doctor"]);
  expect(sound).toMatchObject({ code: 0, stderr: "" });
  expect(sound.stdout).toMatch(/^ok +heads +.* 2 ledgers$.*^ok +credential +admin.*^Failures: 0\. Warnings: 0\.$/ms);
  for (const secret of [running.token.slice(-64), readFileSync(join(running.data, "master.key"), "utf8").trim()]) {
    expect(sound.stdout).not.toContain(secret);
  }
});

test("a stopped node's folder is left as it was, and one that does not exist is not made", async () => {
  const data = copy();
  const before = contentsOf(data);
  const { troubles, found } = await examine(data);
  expect([troubles, found("address")]).toEqual([["node"], ""]);
  expect(contentsOf(data)).toEqual(before);

  const absent = newPath("absent");
  expect(await examine(absent)).toMatchObject({ ok: true, troubles: ["data_folder", "store", "node"] });
  expect(existsSync(absent)).toBe(false);
});

test("a data folder that is a file, or open to other users", async () => {
  const data = copy();
  expect((await examine(join(data, "lock"))).found("data_folder")).toMatch(/^fail: .*lock is not a folder/);
  chmodSync(join(data, "master.key"), 0o644);
  expect((await examine(data)).found("permissions")).toMatch(/^ok/);
  for (const folder of [dirname(data), data]) chmodSync(folder, 0o755);
  expect((await examine(data)).found("permissions")).toMatch(/^warn: .*data => .*\nfail: .*master.key => chmod o-rwx/);
});

test.runIf(process.getuid() === 0)("files that root left in another user's data folder", async () => {
  const data = copy();
  chownSync(data, 12345, 12345);
  expect((await examine(data)).found("data_folder")).toMatch(/^fail: another user owns .*heads.* => .*chown -R/);
});

describe.skipIf(lacks("bwrap"))("on a file system of its own", () => {
  async function mounted(data, mount) {
    const command = [txcoBin, "doctor", "--json", "--data", data, ...freePorts];
    return reportOf(await start("bwrap", ["--dev-bind", "/", "/", ...mount, data, ...command]).ended);
  }

  test("a disk that is read-only, nearly full, or full", async () => {
    const data = scratch();
    const sized = (mebibytes) => mounted(data, ["--size", String(mebibytes * 1024 * 1024), "--tmpfs"]);
    const [readOnly, low, full] = await Promise.all([mounted(data, ["--ro-bind", data]), sized(100), sized(1)]);
    expect(readOnly.found("data_folder")).toMatch(/^fail: this user cannot write .*EROFS/);
    expect(low.found("disk")).toMatch(/^warn: 100 MiB free/);
    expect(full.found("disk")).toMatch(/^fail: 1 MiB free .* => make room/);
  });
});

test("a master key that is another, cut short or missing, or whose command fails", async () => {
  const data = copy();
  const file = join(data, "master.key");
  const key = async (flags) => (await examine(data, flags)).found("master_key");
  expect(await key(["--master-key-command", `cat ${file}`])).toMatch(/^ok/);
  expect(await key(["--master-key-command", "false"])).toMatch(/^fail: .*--master-key-command/);
  writeFileSync(file, randomBytes(32).toString("base64"));
  expect(await key()).toMatch(/^fail: this master key does not open .* => name the right one/);
  writeFileSync(file, "short");
  expect(await key()).toMatch(/^fail: .*shorter than 32 bytes/);
  rmSync(file);
  expect(await key()).toMatch(/^fail: .*is missing.* => put it back/);
  expect(existsSync(file)).toBe(false);
});

test("a store that is gone, damaged, misnamed, half copied or moved", async () => {
  const store = async (data, flags) => (await examine(data, flags)).found("store");
  const [gone, unfinished, moved] = [copy(), copy(), copy()];
  rmSync(join(gone, "ledger.db"));
  expect(await store(gone)).toMatch(/^fail: it holds no ledger, but this node has served some => put the right/);
  writeFileSync(join(gone, "ledger.db"), "text, and no database");
  expect(await store(gone)).toMatch(/^fail: .*not a database/);
  expect(await store(gone, ["--store", "mysql://db"])).toMatch(/^fail: The store's URL must start with/);

  await inStore(`sqlite:${unfinished}/ledger.db`, (opened) => markUnfinished(opened, "copy"));
  expect(await store(unfinished)).toMatch(/^fail: .* is incomplete => run the same/);
  await copyLedgers({ data: moved }, `sqlite:${newPath("new.db")}`, () => {});
  expect(await store(moved)).toMatch(/^fail: it has been moved to .*new.db => name that store/);
});

test("a store that was put back, and heads that are damaged or lost", async () => {
  const data = copy();
  const node = await startNode({ data });
  await node.client.call("secret/generate", { name: "LATER" });
  await node.stop();
  cpSync(join(stopped.data, "ledger.db"), join(data, "ledger.db"));
  const heads = async () => (await examine(data)).found("heads");
  expect(await heads()).toMatch(/^fail: the ledger default .* an older copy .* => .*txco ledger restore/m);
  writeFileSync(join(data, "heads/default.json"), "{");
  expect(await heads()).toMatch(/^fail: .*default.json is damaged => check the ledger/m);
  rmSync(join(data, "heads"), { recursive: true });
  expect(await heads()).toMatch(/^warn: this node remembers no heads/);
  expect(existsSync(join(data, "heads"))).toBe(false);
});

test("a port that is taken, and plain HTTP beyond loopback", async () => {
  const taken = await examine(copy(), ["--web-addr", new URL(running.url).host]);
  expect(taken.found("listeners")).toMatch(/^fail: .*EADDRINUSE.* => stop the program .* --web-addr$/);
  const exposed = await examine(running.data, ["--admin-addr", "0.0.0.0:0"]);
  expect(exposed.found("listeners")).toMatch(/^warn: --admin-addr takes plain HTTP .* => set --tls-cert/);
});

test.skipIf(lacks("openssl"))("a certificate with another's key, or past its end", async () => {
  const authority = newAuthority();
  const [{ cert, key }, other] = [authority.issue("localhost"), authority.issue("localhost")];
  const files = async (key) => (await examine(copy(), ["--tls-cert", cert, "--tls-key", key])).found("tls_files");
  expect(await files(key)).toMatch(/^ok/);
  expect(await files(other.key)).toMatch(/^fail: .*they do not match/);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 25 * 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await files(key)).toMatch(/^fail: the certificate expired .* => renew it, and send the node SIGHUP/);
});

test("commands that are not isolated, or cannot be", async () => {
  const isolation = async (flag, env) => (await examine(stopped.data, [flag], env)).found("isolation");
  expect(await isolation("--allow-local-workspace")).toMatch(/^warn: .*can read the master key/);
  expect(await isolation("--allow-isolated-workspace", { PATH: "/nonexistent" })).toMatch(/^fail: isolation cannot/);
});

test("a running node that has stopped a tenant, and then cannot write its heads", async () => {
  const data = copy();
  writeFileSync(join(data, "heads/lost.json"), readFileSync(join(data, "heads/default.json")));
  const node = await startNode({ data });
  expect((await examine(data)).found("ledgers")).toMatch(/^fail: the node cannot trust 1 of its ledgers/);

  renameSync(join(data, "heads"), join(data, "away"));
  await node.client.call("secret/generate", { name: "UNREMEMBERED" });
  await eventually(async () => expect(await readiness(node)).toBe(503));
  const { found } = await examine(data);
  expect(found("readiness")).toMatch(/^fail: the node is not ready/);
  expect(found("reactors")).toMatch(/^fail: the background job heads is failing => let the node write/);
  await node.stop();
});

describe.skipIf(lacksPostgres())("PostgreSQL", () => {
  let server;
  let owner;
  let data;
  const store = async (TXCO_STORE) => {
    const { found, printed } = await examine(data, [], { TXCO_STORE });
    expect(printed).not.toContain(server.password);
    return found("store");
  };

  beforeAll(async () => {
    server = await startPostgres();
    atEnd(server.destroy);
    owner = await server.newDatabase();
    const node = await startNode({ store: owner });
    await node.stop();
    ({ data } = node);
  });

  test("a URL that is left out, has the wrong password, or names an empty database, which stays empty", async () => {
    expect(await store(owner)).toMatch(/^ok: postgres:/);
    expect(await store("")).toMatch(/^fail: it holds no ledger.* => give the --store .*txco_1$/);
    expect(await store(owner.replace("@", "x@"))).toMatch(/^fail: .*password authentication failed/);
    const empty = await server.newDatabase();
    expect(await store(empty)).toMatch(/^fail: it holds no ledger/);
    expect(await sql(empty, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
  });

  test("a role that lacks rights, a database that is read-only, and a server that does not sync", async () => {
    const reader = owner.replace("//postgres", "//reader");
    await sql(owner, `CREATE ROLE reader LOGIN PASSWORD '${server.password}'`);
    await sql(owner, "GRANT SELECT ON events, blobs, txco_schema TO reader");
    expect(await store(reader)).toMatch(/^fail: .* not let this role write => GRANT.*\nwarn: .* use txco_slots.*$/);
    await sql(owner, "DROP TABLE txco_slots");
    expect(await store(reader)).toMatch(/\nwarn: .* lacks the table txco_slots.* => start txco once as the owner.*$/);
    expect(await store(owner)).toMatch(/^ok/);

    await server.configure("fsync", "off");
    await sql(owner, "ALTER DATABASE txco_1 SET default_transaction_read_only = on");
    expect(await store(owner)).toMatch(/^fail: .* is set read-only.*\nwarn: .* has fsync off/);
    await server.stop();
    expect(await store(owner)).toMatch(/^fail: .*ECONNREFUSED.* => Check the store's URL/);
  });
});
