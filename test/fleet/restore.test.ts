import { copyFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { mint, mintToken, principal, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import {
  checkpoint,
  cutAfterWrites,
  esdb,
  eventually,
  finishes,
  keepDoing,
  ledgerCli,
  ledgerJson,
  newPath,
  newStore,
  open,
  pace,
  postgres,
  secretValue,
  servingNode,
  storedLines,
} from "./support.js";

const statuses = async (node) =>
  Object.fromEntries((await node.client.call("tenant/list", {})).items.map(({ name, status }) => [name, status]));
const restore = (settings, request) => restoreLedgers(settings, { progress: () => {}, ...request });
const restores = async (node, tenant) => (await node.events(tenant)).filter(({ type }) => type === "LedgerRestored");

/** A node with a live grant, and a backup of it. */
async function backedUp(settings) {
  const serving = await servingNode(settings);
  const backup = newPath("backup");
  const manifest = await writeBackup(backup, readOwnLedgers(serving.node.chassis.settings), () => {});
  return { ...serving, backup, manifest };
}

function tamper(file, tenant, position) {
  const db = new Database(file);
  for (const name of db.prepare("SELECT name FROM sqlite_schema WHERE type = 'trigger'").pluck().all()) {
    db.exec(`DROP TRIGGER ${name}`);
  }
  const edit = `UPDATE events SET body = replace(body, '"v":1', '"v": 1') WHERE tenant = ? AND position = ?`;
  db.prepare(edit).run(tenant, position);
  db.close();
}

test("a restore that cannot save the lost events still lists the changes to make again, and says so", async () => {
  const { node, backup } = await backedUp();
  await node.client.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" }, { stack });
  await node.stop();
  writeFileSync(join(node.data, "restores"), "a file in the folder's place");
  const { code, stdout, stderr } = await ledgerCli(node, ["restore", backup]);
  expect([code, stdout]).toEqual([0, expect.stringContaining(`took the secret GITHUB_PAT from ${principal}`)]);
  expect(stderr).toContain("warning: the lost events of default could not be saved");
});

test("a restore over a store that cannot be read says that the changes to make again are unknown", async () => {
  const { node, backup } = await backedUp();
  await node.stop();
  writeFileSync(join(node.data, "ledger.db"), "not a database ".repeat(1000));
  expect((await ledgerJson(node, ["restore", backup])).warnings.join()).toContain(
    "the changes to make again are unknown",
  );
});

test("a restore names what it abandons, ends grants, suspends the tenant and reports what was lost", async () => {
  const { node: before, backup, manifest, grant, token } = await backedUp();
  const kept = manifest.ledgers.find(({ tenant }) => tenant === "default");
  await open(before, token);
  await before.client.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" }, { stack });
  await before.client.call("tenant/create", { name: "newer" });
  expect((await before.client.call("audit/releases", {})).items).toHaveLength(1);
  const abandoned = await checkpoint(before);
  const lines = await storedLines(before.chassis.storage.storeUrl);
  expect(await ledgerCli(before, ["restore", backup])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/stop every node/),
  });
  await before.stop();

  const report = await ledgerJson(before, ["restore", backup]);
  const { lost, ...summary } = report.ledgers.find(({ tenant }) => tenant === "default");
  const named = { epoch: 1, size: abandoned.size, root: abandoned.root };
  const origin = expect.stringContaining(`${abandoned.origin}/restore-2-at-${kept.size}-`);
  expect(summary).toEqual({
    ...kept,
    origin,
    key: origin,
    epoch: 2,
    abandoned: named,
    events_lost: abandoned.size - kept.size,
  });
  expect(lost).toMatchObject({ by_type: { SandboxOpened: 1 }, redo: [{ type: "StandingGrantRevoked" }] });
  expect(readFileSync(lost.file, "utf8")).toBe(`${lines.slice(kept.size).join("\n")}\n`);
  expect(report.left_behind).toMatchObject([{ tenant: "newer", lost: { events: 1 } }]);
  expect(await storedLines(`sqlite:${report.abandoned_file}`)).toEqual(lines);

  const node = await startNode({ data: before.data });
  expect(await restores(node)).toMatchObject([{ position: kept.size, data: { epoch: 2, abandoned: named } }]);
  expect(await statuses(node)).toEqual({ default: "suspended" });
  await expect(node.clientFor({ token: before.token }).call("tenant/list", {})).rejects.toMatchObject({ status: 401 });
  await expect(mint(node.client)).rejects.toThrow(/suspended/);
  await node.client.call("tenant/resume", { name: "default" });
  expect(await open(node, token)).toMatchObject({ status: 403 });
  expect(await node.client.call("delegate/get", { id: grant.id }, { stack })).toMatchObject({ live: false });
  expect((await node.client.call("audit/releases", {})).items).toEqual([]);
  const exposure = await node.client.call("audit/exposure", { grant: grant.id });
  expect(exposure).toMatchObject({ items: [], live_run_grants: [] });
  const holders = await node.client.call("audit/holders", { secret: "GITHUB_PAT" });
  expect(holders.items).toMatchObject([{ principal, live_run_grants: [] }]);
  expect(await open(node, (await mintToken(node.client)).token)).toMatchObject({ status: 200, value: secretValue });
  expect(await node.client.call("tenant/create", { name: "newer" })).toMatchObject({ created: true, status: "active" });

  const since = join(scratch({ kept: abandoned.checkpoint }), "kept");
  const [trace, replayed, verified, departed] = await Promise.all([
    node.cli(["trace"]),
    node.client.call("audit/replay", {}),
    node.client.call("ledger/verify", {}),
    node.cli(["ledger", "verify", "--since", since]),
  ]);
  expect(trace.stdout).toMatch(/the ledger was restored from the backup of .* as epoch 2/);
  expect(replayed).toMatchObject({ mismatched: 0, unverifiable: 0 });
  expect(verified).toMatchObject({ ok: true });
  expect(departed.code).toBe(1);
  expect(departed.stderr).toContain("txco trace --type LedgerRestored");
});

test("a backup taken under load holds no secret, and restores on a new machine with the master key alone", async () => {
  const { node, token } = await servingNode();
  const backup = newPath("under-load");
  const answers = new Set();
  const load = keepDoing(2, async () => {
    answers.add((await open(node, token)).status);
    await pace();
  });
  await ledgerJson({ data: newPath("elsewhere") }, ["backup", "--out", backup], {
    TXCO_URL: node.url,
    TXCO_TOKEN: node.token,
  });
  await load.stop();
  expect(answers).toEqual(new Set([200]));
  const leaks = new LeakScanner();
  leaks.watch("the secret", secretValue);
  leaks.watch("the master key", readFileSync(join(node.data, "master.key"), "utf8").trim());
  expect(leaks.findInFolder(backup)).toEqual([]);

  const machine = { data: scratch() };
  copyFileSync(join(node.data, "master.key"), join(machine.data, "master.key"));
  const { code, stdout, stderr } = await ledgerCli(machine, ["restore", backup]);
  expect([code, stdout, stderr]).toEqual([
    0,
    expect.stringMatching(/default +2 +\d+ +unknown/),
    expect.stringContaining("txco tenant resume default"),
  ]);
  expect(readdirSync(backup).sort()).toEqual(["backup.json", "ledgers.db"]);
  const restored = await startNode(machine);
  await restored.client.call("tenant/resume", { name: "default" });
  expect(await open(restored, (await mintToken(restored.client)).token)).toMatchObject({ value: secretValue });
});

test("an older store is refused until a restore accepts it, and each restore has a higher epoch", async () => {
  const { node: before, backup, token } = await backedUp();
  await open(before, token);
  await before.stop();
  const { data } = before;
  const putBack = () => copyFileSync(join(backup, "ledgers.db"), join(data, "ledger.db"));

  for (const epoch of [2, 3]) {
    putBack();
    await expect(startNode({ data })).rejects.toThrow(/txco ledger restore/);
    expect((await restore({ data })).ledgers).toMatchObject([{ epoch }, { epoch, events_lost: expect.any(Number) }]);
    const node = await startNode({ data });
    expect(await statuses(node)).toEqual({ default: "suspended" });
    await node.stop();
  }
});

test("cut short at any write, a restore leaves nothing half restored to serve from, and can be run again", async () => {
  const { node: before, backup, token } = await backedUp();
  await open(before, token);
  await before.stop();
  const { data } = before;
  const secretMasterKey = join(data, "master.key");

  for (const folder of [backup, undefined]) {
    if (folder === undefined) copyFileSync(join(backup, "ledgers.db"), join(data, "ledger.db"));
    const inUse = await storedLines(`sqlite:${data}/ledger.db`);
    let cuts = 1;
    while (
      !(await cutAfterWrites(cuts++).then((mend) => finishes(restore({ data }, { backup: folder })).finally(mend)))
    ) {
      if (folder) expect(await storedLines(`sqlite:${data}/ledger.db`)).toEqual(inUse);
      else
        await expect(startNode({ store: `sqlite:${data}/ledger.db`, secretMasterKey })).rejects.toThrow(/incomplete/);
    }
    expect(cuts).toBeGreaterThan(3);
    const node = await startNode({ data });
    expect(await statuses(node)).toEqual({ default: "suspended" });
    await node.stop();
  }
});

test("--only takes back one damaged tenant, and the others lose nothing", async () => {
  const { node: before, backup, token } = await backedUp();
  await open(before, token);
  await before.client.call("tenant/create", { name: "other" });
  await setUpRelease(before.clientFor({ tenant: "other" }));
  const other = await mintToken(before.clientFor({ tenant: "other" }));
  await before.stop();
  tamper(join(before.data, "ledger.db"), "default", 2);

  const report = await ledgerJson(before, ["restore", backup, "--only", "default"]);
  expect(report).toMatchObject({
    ledgers: [{ tenant: "default", lost: { by_type: { SandboxOpened: 1 } } }],
    left_behind: [],
  });
  const node = await startNode({ data: before.data });
  expect(node.token).toBe(before.token);
  expect(await statuses(node)).toEqual({ default: "suspended", other: "active" });
  expect(await open(node, other.token)).toMatchObject({ status: 200 });
});

test("what is no sound backup is refused by its cause, and the store stays as it was", async () => {
  const { node, backup } = await backedUp();
  const { token: auditor } = await node.client.call("token/create", { role: "auditor" });
  await expect(node.clientFor({ token: auditor }).stream("/ledger/backup", {})).rejects.toMatchObject({ status: 403 });
  await node.stop();
  const store = readFileSync(join(node.data, "ledger.db"));
  const altered = (change) => {
    const folder = newPath("altered");
    cpSync(backup, folder, { recursive: true });
    change(folder);
    return folder;
  };
  const manifest = JSON.parse(readFileSync(join(backup, "backup.json"), "utf8"));
  manifest.ledgers[1].root = manifest.ledgers[0].root;
  const otherKey = join(scratch({ key: "k".repeat(40) }), "key");

  const { data } = node;
  for (const [folder, cause] of [
    [altered((folder) => tamper(join(folder, "ledgers.db"), "default", 2)), /default.*position 2/],
    [altered((folder) => rmSync(join(folder, "backup.json"))), /no backup or was cut short/],
    [altered((folder) => writeFileSync(join(folder, "backup.json"), JSON.stringify(manifest))), /manifest/],
  ]) {
    await expect(restore({ data }, { backup: folder })).rejects.toThrow(cause);
  }
  for (const [args, cause] of [
    [["restore", backup, "--secret-master-key", otherKey], /master key does not open the backup/],
    [["restore"], /has all that this node saw/],
    [["backup", "--out", backup], /is not empty/],
  ]) {
    expect(await ledgerCli(node, args)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  }
  expect(readFileSync(join(node.data, "ledger.db")).equals(store)).toBe(true);
  expect(existsSync(join(node.data, "ledger.db.restoring"))).toBe(false);
  const offline = await ledgerJson(node, ["backup", "--out", newPath("offline")]);
  expect(offline.ledgers.map(({ tenant }) => tenant)).toEqual(["_system", "default"]);
});

describe.each([postgres, esdb])("on $name", (driver) => {
  test.skipIf(driver.skip)("a restore into an empty store closes the old one, and every node accepts it", async () => {
    const secretMasterKey = newPath("master.key");
    const [old, store] = [await newStore(driver), await newStore(driver)];
    const { node: restorer, backup, token } = await backedUp({ store: old, secretMasterKey });
    const forgotten = await startNode({ store: old, secretMasterKey });
    await restorer.stop();
    await forgotten.client.call("tenant/create", { name: "newer" });
    await open(forgotten, token);
    expect((await forgotten.client.call("audit/releases", {})).items).toHaveLength(1);

    const settings = { data: restorer.data, secretMasterKey };
    await expect(restore(settings, { backup })).rejects.toThrow(/last served from .* with --store/);
    await expect(restore({ ...settings, store: old }, { backup })).rejects.toThrow("--abandoned-store");
    const report = await ledgerJson(restorer, ["restore", backup], {
      TXCO_SECRET_MASTER_KEY: secretMasterKey,
      TXCO_STORE: store,
      TXCO_ABANDONED_STORE: old,
    });
    expect(report.ledgers[1].lost.by_type).toMatchObject({ SandboxOpened: 1 });
    expect(await open(forgotten, token)).toMatchObject({ status: 503 });
    await eventually(() => expect(forgotten.chassis.tenants.stopped).toHaveLength(3));
    await forgotten.stop();

    const node = await startNode({ store, secretMasterKey, data: forgotten.data });
    expect(node.chassis.tenants.stopped).toEqual([]);
    expect(await statuses(node)).toEqual({ default: "suspended" });
    expect((await node.client.call("audit/releases", {})).items).toEqual([]);
    await node.stop();
    const backwards = startNode({ store: old, secretMasterKey, data: forgotten.data });
    await expect(backwards).rejects.toThrow(/is stopped/);
  });
});
