import { cpSync, existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { verifyDataFolder } from "../../src/audit/proof/data-folder.js";
import { dataFolder } from "../../src/system/data-folder.js";
import { startNode } from "../support/chassis.js";
import { mintToken, principal, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { alterStore, auditorOf, copyOf, release, verify } from "./support.js";

let honest;
let older;
let events;
let live;
let revoked;
const last = (type) => events.findLast((event) => event.type === type).position;

beforeAll(async () => {
  let node = await startNode();
  await setUpRelease(node.client);
  await node.client.call("tenant/create", { name: "other" });
  [live, revoked] = [await mintToken(node.client), await mintToken(node.client)];
  await node.stop();
  older = { data: copyOf(node.data), size: 0 };

  node = await startNode({ data: node.data });
  older.size = (await node.events()).length;
  await node.client.call("delegate/revoke", { id: revoked.grant.id }, { stack });
  await release(node.client, 1);
  await node.client.call("principal/create", { principal: "service:last" }, { stack });
  events = await node.events();
  await node.stop();
  honest = node.data;
});

const sql = (text) => (data) =>
  alterStore(data, (db) => db.exec(text.replaceAll("WHERE", "WHERE tenant = 'default' AND")));
const swap = (a, b) =>
  sql(`CREATE TEMP TABLE was AS SELECT position AS p, body AS b FROM events WHERE position IN (${a}, ${b});
       UPDATE events SET body = (SELECT b FROM was WHERE p != position) WHERE position IN (${a}, ${b})`);
const edit = (position, from, to) =>
  sql(`UPDATE events SET body = replace(body, '${from}', '${to}') WHERE position = ${position}`);
const remove = (position) => sql(`DELETE FROM events WHERE position = ${position}`);

function forge(seal) {
  const minted = events.find(({ data }) => data.grant === revoked.grant.id);
  const body = JSON.stringify({ ...minted, position: events.length });
  return sql(`INSERT INTO events VALUES ('default', ${events.length}, '${body}', ${seal})`);
}

/** Each gives the place that must be named, and the change. Most would bring the revoked grant back, if believed. */
const attacks = {
  "an edited event": () => [last("RunGrantRevoked"), edit(last("RunGrantRevoked"), revoked.grant.id, live.grant.id)],
  "an edit inside a commit": () => [last("BudgetCharged"), edit(last("BudgetCharged"), '"spent":1', '"spent":2')],
  "a deleted event": () => [last("RunGrantRevoked"), remove(last("RunGrantRevoked"))],
  "a deleted last event": () => [events.length - 1, remove(events.length - 1)],
  "a reordering": () => [last("StandingGrantPut"), swap(last("StandingGrantPut"), last("RunGrantRevoked"))],
  "a forged event": () => [events.length, forge("NULL")],
  "a forged event with a copied tag": () => [events.length, forge("(SELECT seal FROM events WHERE position = 0)")],
};

const opens = (node, { token }) =>
  node.client.open(token, ["github"]).then(
    () => true,
    () => false,
  );

function attacked(name) {
  const data = copyOf(honest);
  const [position, change] = attacks[name]();
  change(data);
  return { data, position };
}

/** What the command does when no chassis answers, without the cost of a process. */
const verifyStopped = (data) => verifyDataFolder({ folder: dataFolder(data), tenant: "default", advanced() {} });

describe.each(Object.keys(attacks))("%s", (name) => {
  test("is named from the data folder while the chassis is down", async () => {
    const { data, position } = attacked(name);
    await expect(verifyStopped(data)).rejects.toThrow(`the ledger default fails at position ${position}:`);
  });

  test("with projections/ kept, changes no decision, and verify stops the tenant for good", async () => {
    const { data, position } = attacked(name);
    let node = await startNode({ data });
    expect(await opens(node, revoked)).toBe(false);
    const found = await node.client.call("ledger/verify", {}).then(
      (answer) => `${answer.ok} at position ${answer.position}:`,
      (refusal) => `false ${/at position \d+:/.exec(refusal.message)}`,
    );
    expect(found).toBe(`false at position ${position}:`);
    expect(await opens(node, live)).toBe(false);

    await node.stop();
    node = await startNode({ data });
    expect(await opens(node, live)).toBe(false);
    await node.stop();
  });

  test("with projections/ deleted, stops that tenant at the start, and no other", async () => {
    const { data, position } = attacked(name);
    rmSync(join(data, "projections"), { recursive: true });
    const node = await startNode({ data });
    expect([await opens(node, revoked), await opens(node, live)]).toEqual([false, false]);
    await expect(node.client.call("ledger/verify", {})).rejects.toThrow(`at position ${position}:`);
    expect(await node.clientFor({ tenant: "other" }).call("ledger/checkpoint", {})).toMatchObject({ size: 1 });
    await node.stop();
  });
});

describe("an older ledger file", () => {
  test.each(["kept", "deleted"])("with projections/ %s, is refused at the start and named by verify", async (state) => {
    const data = copyOf(honest);
    cpSync(join(older.data, "ledger.db"), join(data, "ledger.db"));
    if (state === "deleted") rmSync(join(data, "projections"), { recursive: true });
    await expect(startNode({ data })).rejects.toThrow(/older copy/);
    await expect(verifyStopped(data)).rejects.toThrow(new RegExp(`at position ${older.size}: .*older copy`));
  });

  test("swapped in under a running chassis releases nothing, and is named by verify", async () => {
    const node = await startNode({ data: copyOf(honest) });
    cpSync(join(older.data, "ledger.db"), join(node.data, "swap"));
    renameSync(join(node.data, "swap"), join(node.data, "ledger.db"));
    for (const suffix of ["-wal", "-shm"]) rmSync(join(node.data, `ledger.db${suffix}`));
    expect([await opens(node, revoked), await opens(node, live)]).toEqual([false, false]);
    expect(await verify([], node.data)).toMatchObject({ code: 1, ok: false, position: older.size });
    await node.stop();
  });

  test("with heads/ rolled back too, passes alone and fails against a kept checkpoint", async () => {
    const newer = await startNode({ data: copyOf(honest) });
    const kept = join(scratch({ kept: (await newer.client.call("ledger/checkpoint", {})).checkpoint }), "kept");
    await newer.stop();
    const data = copyOf(older.data);
    expect(await verify([], data)).toMatchObject({ code: 0, checked: "data folder", size: older.size });
    expect(await verify(["--since", kept], data)).toMatchObject({ code: 1, position: older.size });

    const node = await startNode({ data });
    expect(await verify(["--since", kept, "--quick"], data)).toMatchObject({ code: 1, position: older.size });
    await release(node.client, 10);
    const out = join(scratch(), "export");
    await node.json(["ledger", "export", "--out", out]);
    for (const source of [[], [out]]) {
      const { code, stderr } = await verify([...source, "--since", kept], data);
      expect([code, stderr]).toEqual([1, expect.stringContaining("history was rewritten")]);
    }
    await node.stop();
    expect((await verify(["--since", kept], data)).stderr).toContain("history was rewritten");
  });
});

describe("an edit under a running chassis", () => {
  async function editedWhileRunning() {
    const node = await startNode({ data: copyOf(honest) });
    const auditor = await auditorOf(node);
    const [position, change] = attacks["an edited event"]();
    change(node.data);
    return { node, auditor, position };
  }

  test("is named by an auditor's verify, and again once the tenant has stopped", async () => {
    const { node, auditor, position } = await editedWhileRunning();
    const first = await node.cli(["ledger", "verify"], { env: auditor.env });
    expect([first.code, first.stderr]).toEqual([1, expect.stringContaining(`at position ${position}:`)]);
    expect(await verify([], node.data)).toMatchObject({ code: 1, position });
    await node.stop();
  });

  test("disabled: a stopped tenant answers grant and delegate ops with that code", async () => {
    const { node, position } = await editedWhileRunning();
    await expect(node.client.call("audit/replay", {})).rejects.toThrow(`at position ${position}:`);
    const put = node.client.call("grant/put", { principal, kind: "secret", name: "OTHER" }, { stack });
    await expect(put).rejects.toMatchObject({ code: "txco_grant_disabled", status: 503 });
    await expect(mintToken(node.client)).rejects.toMatchObject({ code: "txco_delegate_disabled", status: 503 });
    await node.stop();
  });

  test("gets no export", async () => {
    const { node, position } = await editedWhileRunning();
    const out = join(scratch(), "export");
    const { code, stderr } = await node.cli(["ledger", "export", "--out", out]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`at position ${position}:`)]);
    expect(existsSync(join(out, "events.jsonl"))).toBe(false);
    await node.stop();
  });

  test.each([
    ["receipt", "ledger/prove", (position) => ({ position })],
    ["replay", "audit/replay", () => ({})],
  ])("gets no %s, and stops the tenant", async (_what, op, params) => {
    const { node, position } = await editedWhileRunning();
    await expect(node.client.call(op, params(position))).rejects.toThrow(`at position ${position}:`);
    expect(await opens(node, live)).toBe(false);
    await node.stop();
  });
});

test("an edit in _system is found by an admin's verify of any tenant", async () => {
  const data = copyOf(honest);
  alterStore(data, (db) => db.exec("UPDATE events SET body = body || ' ' WHERE tenant = '_system' AND position = 1"));
  await expect(verifyStopped(data)).rejects.toThrow("the ledger _system fails at position 1:");
  const node = await startNode({ data });
  expect(await node.client.call("ledger/verify", {})).toMatchObject({ ok: false, ledger: "_system", position: 1 });
  await node.stop();
});

test("deleting projections/, or rebuilding, changes no answer", async () => {
  const answersOf = async (node) => ({
    secrets: await node.client.call("secret/list", {}),
    standing: await node.client.call("grant/list", { principal, include_revoked: true }, { stack }),
    runs: await node.client.call("delegate/list", {}, { stack }),
    principals: await node.client.call("principal/list", {}, { stack }),
    stacks: await node.client.call("stack/list", {}),
    credentials: await node.client.call("token/list", {}),
    tenants: await node.client.call("tenant/list", {}),
    status: await node.client.call("ledger/status", {}),
    checkpoint: await node.client.call("ledger/checkpoint", {}),
    proof: await node.client.call("ledger/consistency", { size: 3 }),
  });
  let node = await startNode({ data: copyOf(honest) });
  await release(node.client, 200);
  await node.client.call("ledger/verify", {});
  const before = await answersOf(node);
  expect(await node.json(["ledger", "rebuild"])).toEqual({ size: before.status.size });
  expect(await answersOf(node)).toEqual(before);

  await node.stop();
  rmSync(join(node.data, "projections"), { recursive: true });
  node = await startNode({ data: node.data });
  expect(await answersOf(node)).toEqual(before);
  expect([await opens(node, revoked), await opens(node, live)]).toEqual([false, true]);
  await node.stop();
});
