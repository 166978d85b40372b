import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { retentionReactor } from "../../src/features/retention/retention-reactor.js";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { knownOps } from "../../src/server/rule-ops.js";
import { lintStacks } from "../../src/stacks/lint.js";
import { crewIn, ledgerCrew, team } from "../agents/support.js";
import { approvalTenant } from "../approvals/support.js";
import { ledgerCli, newPath, newStore, times } from "../fleet/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";
import { drivers } from "../support/stores.js";
import { fails, newTenant, patience } from "../support/tenant.js";
import { dayMs, erased, retain, review, stored, withRetention } from "./support.js";

const clock = manualClock();
const node = await startNode({ clock, grantRefusalWindow: "0" });
const note = (client, data) =>
  client.call("notebook/append", { notebook: "log", type: "note", data }, { stack: "web" });
const notes = async (client) => (await client.call("notebook/read", { notebook: "log" }, { stack: "web" })).entries;
const readFreeze = 'EXEC "txco://notebook/read" WITH namespace = "web", notebook = "log", tail = 1';
const freezing = {
  "1/read.txcl": readFreeze,
  "2/freeze.txcl": "WHEN ._notebook.entries.0.data.frozen == true EMIT @grant.res.allow = false",
};

test("an old message's body leaves the store and the cache, and its readers are told so", async () => {
  const crew = await ledgerCrew(node);
  const peer = await crew.join("peer");
  await crew.lead.call("agent/send", { team, to: "peer", body: "old" });
  clock.advance(60 * dayMs);
  await crew.lead.call("agent/send", { team, to: "peer", body: "new" });
  const inbox = async () => (await peer.call("agent/inbox", { team })).items;
  await retain(crew.admin, "messages: 90d, notebooks: 1d");
  expect(await inbox()).toMatchObject([{ body: "old" }, { body: "new" }]);

  clock.advance(31 * dayMs);
  const [id] = await erased(node, crew.tenant, 1);
  expect(await stored(node, crew.tenant, id)).toBeUndefined();
  const today = new Date(clock()).toISOString();
  expect(await inbox()).toMatchObject([{ body: null, erased_at: today }, { body: "new" }]);
  const { stdout } = await node.cli(["agent", "history", team, "--tenant", crew.tenant]);
  expect(stdout).toContain(`(erased on ${today.slice(0, 10)}, past its retention)`);
});

test("a plan and an apply say how much a shorter retention erases, and a longer one is no warning", async () => {
  const { client, name } = await newTenant(node);
  await times(3, (n) => note(client, { n }));
  await note(client);
  clock.advance(40 * dayMs);
  await note(client, "recent");
  const stacks = withRetention("notebooks: 30d, messages: 30d");
  const plan = await client.call("stack/plan", { stacks });
  const warnings = ["this erases the data of notebook entries older than 30 days, 3 now, and cannot be undone"];
  expect(plan.warnings).toEqual(warnings);
  expect(plan.changes.map(({ text }) => text)).toEqual([
    "message bodies will be kept for 30 days (was: for ever)",
    "the data of notebook entries will be kept for 30 days (was: for ever)",
  ]);
  expect(await client.call("stack/apply", { stacks, plan: plan.digest })).toMatchObject({ warnings });
  await erased(node, name, 3);
  expect((await notes(client)).map(({ data, erased_at }) => [data, erased_at !== undefined])).toEqual([
    ...Array(3).fill([null, true]),
    [{}, false],
    ["recent", false],
  ]);
  expect((await client.call("stack/plan", { stacks: withRetention("notebooks: forever") })).warnings).toEqual([]);
  const exported = await client.call("access/export", {});
  expect({ ...exported.stacks, ...exported.declared }["_sys/tenant"]["TENANT.yaml"]).toContain("notebooks: 30d");
});

test("a _grant rule that reads an erased entry refuses, and does not miss the freeze that it held", async () => {
  const tenant = await newTenant(node, { stacks: { _grant: freezing, ...withRetention("notebooks: 30d") } });
  await note(tenant.client, { frozen: true });
  expect(await tenant.refusal((await tenant.mintToken()).token)).toBe("rule");
  clock.advance(31 * dayMs);
  await erased(node, tenant.name, 1);
  const { token } = await tenant.mintToken();
  expect(await tenant.refusal(token)).toBe("rule_error");
  await note(tenant.client, { frozen: false });
  expect(await tenant.open(token)).toHaveProperty("GH_TOKEN");
});

test("a decision whose evidence was erased is unverifiable, and replay, backtest and explain say why", async () => {
  const tenant = await newTenant(node, { stacks: { _grant: freezing, ...withRetention("evidence: 30d") } });
  const ask = (op, params) => tenant.client.call(op, params ?? {});
  await tenant.open((await tenant.mintToken()).token);
  clock.advance(31 * dayMs);
  await tenant.open((await tenant.mintToken()).token);
  await erased(node, tenant.name, 1);
  const [[{ position, rid }], [order]] = [
    await tenant.events("RequestDecided"),
    await tenant.events("SealedValuesExpired"),
  ];
  const why = `the evidence that its rules read was erased on ${order.at.slice(0, 10)}, past its retention (@${order.position})`;

  expect(await ask("ledger/verify")).toMatchObject({ ok: true });
  expect(await ask("audit/replay")).toMatchObject({
    matched: 3,
    mismatched: 0,
    unverifiable: 1,
    unverified: [{ position, problem: why }],
  });
  expect(await ask("audit/backtest", { stacks: { _grant: freezing } })).toMatchObject({
    flipped: 0,
    unknown: 1,
    unverifiable: 1,
    unknowns: [{ position, unverifiable: why }],
  });
  expect((await ask("audit/explain", { rid })).items[0].requests[0].rules.detail).toContain(why);
  expect(await review(node, tenant.name)).toContain("ordered the erasure of 1 piece of evidence");
});

test("an approval's reasons are kept while it is open, and count as evidence from its end", async () => {
  const { admin, people, hold, name } = await approvalTenant(node, { tenant: { retention: { evidence: "10s" } } });
  const id = await hold();
  await people.sue.call("approval/approve", { id, reason: "looks right" });
  clock.advance(20_000);
  expect(retentionReactor.backlog(await node.chassis.tenants.get(name), clock(), 1)).toBe(0);
  await people.sid.call("approval/deny", { id, reason: "not today" });
  clock.advance(20_000);
  await erased(node, name, 2);
  const gone = expect.stringContaining("past its retention");
  expect(await admin.call("approval/show", { id })).toMatchObject({ denial_reason: gone, votes: [{ reason: gone }] });
  expect(await admin.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
});

test("values that expire one after another share an erasure", async () => {
  const { client, name } = await newTenant(node, { stacks: withRetention("notebooks: 30d") });
  const tenant = await node.chassis.tenants.get(name);
  for (const minute of [1, 2, 3]) await note(client, minute).then(() => clock.advance(60_000));
  clock.advance(30 * dayMs);
  expect(retentionReactor.backlog(tenant, clock(), 1)).toBe(0);
  clock.advance(3_600_000);
  await erased(node, name, 3);
  expect((await node.events(name)).filter(({ type }) => type === "SealedValuesExpired")).toHaveLength(1);
});

test("while the store fails to erase, nothing reads the value, and the erasure is not recorded as done", async () => {
  const { client, name, events } = await newTenant(node, { stacks: withRetention("notebooks: 30d") });
  await note(client, "old");
  const erase = vi.spyOn(node.chassis.storage.store, "erase").mockRejectedValue(new Error("not now"));
  clock.advance(31 * dayMs);
  await expect.poll(() => notes(client), patience).toMatchObject([{ data: null }]);
  expect(await events("SealedValuesErased")).toEqual([]);
  erase.mockRestore();
  await erased(node, name, 1);
});

test("a value that the store lost is not passed off as erased", async () => {
  const { client, name, events } = await newTenant(node);
  await note(client, "kept");
  await node.chassis.storage.store.erase(name, "sealed", (await events("NotebookAppended"))[0].data.value.id);
  await fails(notes(client), "txco_notebook_store", "lost or altered");
});

for (const driver of drivers) {
  test.skipIf(driver.skip)(`two nodes on ${driver.name} erase each value once, in batches`, async () => {
    const clock = manualClock();
    const settings = { clock, store: await newStore(driver), secretMasterKey: newPath("master.key") };
    const nodes = [await startNode(settings)];
    // A SQLite ledger has one node.
    nodes.push(driver.name === "SQLite" ? nodes[0] : await startNode(settings));
    const message = { from: "a", to: "b", sent_at: new Date(clock()).toISOString(), read: true, body: "text" };
    const messages = await times(300, (n) => ({ ...message, origin: `${n}` }));
    for (const some of [messages.slice(0, 100), messages.slice(100, 200), messages.slice(200)])
      await nodes[0].client.call("agent/import", { team, source: { host: "hst_old", root: "/old" }, messages: some });
    const bodies = async () =>
      (await nodes[1].client.call("agent/history", { team, limit: 2 })).items.map(({ body }) => body);
    expect(await bodies()).toEqual(["text", "text"]);

    await retain(nodes[0].client, "messages: 1d");
    clock.advance(2 * dayMs);
    const ids = await erased(nodes[0], "default", 300);
    const orders = (await nodes[0].events()).filter(({ type }) => type === "SealedValuesExpired");
    expect(orders.map(({ data }) => data.values.length)).toEqual([256, 44]);
    expect(await Promise.all([ids[0], ids.at(-1)].map((id) => stored(nodes[1], "default", id)))).toEqual([
      undefined,
      undefined,
    ]);
    expect(await bodies()).toEqual([null, null]);
    for (const each of nodes) await each.stop();
  });
}

test("values that the first release stored are erased too, and that ledger still verifies", async () => {
  const data = scratch();
  cpSync(fileURLToPath(new URL("../fixtures/format-1/data", import.meta.url)), data, { recursive: true });
  const old = await startNode({ data, clock: manualClock("2100-01-01T00:00:00Z") });
  const kinds = new Set();
  for (const tenant of ["default", "crew-1"]) {
    const client = old.clientFor({ tenant });
    const values = (await old.events(tenant))
      .filter(({ type }) => /^(Message(Sent|Imported)|NotebookAppended|RequestDecided)$/.test(type))
      .flatMap(({ data }) => (data.body ?? data.value ?? data.rules?.evidence)?.id ?? []);
    await retain(client, "messages: 90d, notebooks: 90d, evidence: 90d");
    const left = async () => (await Promise.all(values.map((id) => stored(old, tenant, id)))).filter(Boolean);
    await expect.poll(left, patience).toEqual([]);
    for (const { type, data } of await old.events(tenant)) if (type === "SealedValuesExpired") kinds.add(data.kind);
    expect(await client.call("ledger/verify", {})).toMatchObject({ ok: true });
    expect(await client.call("audit/replay", {})).toMatchObject({ mismatched: 0 });
  }
  expect(kinds).toEqual(new Set(["messages", "notebooks", "evidence"]));
});

test("a restore says what it brought back, and the retention erases its share again", async () => {
  const clock = manualClock();
  const first = await startNode({ clock });
  const crew = await crewIn(first, "default");
  await crew.lead.call("agent/send", { team, to: "lead", body: "old" });
  await first.client.call("person/add", { handle: "kim", name: "Kim" });
  await retain(first.client, "messages: 1d");
  const backup = newPath("backup");
  await writeBackup(backup, readOwnLedgers(first.chassis.settings), () => {});
  clock.advance(2 * dayMs);
  const [body] = await erased(first, "default", 1);
  await first.client.call("person/erase", { person: "kim" });
  await first.stop();

  const { stdout } = await ledgerCli(first, ["restore", backup]);
  expect(stdout).toMatch(
    /Up to 2 erased values are back.*make them again.*erased the email and name of the person kim/s,
  );
  expect(await erased(await startNode({ data: first.data, clock }), "default", 1)).toEqual([body]);
});

describe("lint", () => {
  const lint = (stacks) => lintStacks(stacks, knownOps).map(({ severity, message }) => `${severity}: ${message}`);

  test.each([
    ["messages: 90", "error: .*with its unit"],
    ["messages: 0", "error: .*must be forever"],
    ["messages: 1y", "error: .*such as 90d"],
    ["messages: -5d", "error: .*such as 90d"],
    ["messages: [90d]", "error: .*such as 90d"],
    ["messages: 99999999d", "error: .*36500d"],
    ["message: 90d", "error: .*messages, notebooks and evidence"],
    ["messages: 6m", "warning: .*only 6 minutes"],
  ])("points out %s", (text, problem) => expect(lint(withRetention(text))).toEqual([expect.stringMatching(problem)]));

  test.each(["", "messages: 52w, notebooks: forever, evidence: "])("accepts { %s }", (text) =>
    expect(lint(withRetention(text))).toEqual([]),
  );

  test("warns of a _grant rule that would come to read an erased entry", () => {
    const reading = (rule) => ({
      _grant: { "1/read.txcl": rule, "NOTEBOOKS.yaml": "closed: { web: [] }" },
      ...withRetention("notebooks: 30d"),
    });
    expect(lint(reading(readFreeze))).toEqual([expect.stringContaining("give it a since")]);
    expect(lint(reading(`${readFreeze}, since = "29d"`))).toEqual([]);
  });
});
