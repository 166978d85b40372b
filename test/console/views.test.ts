import { beforeAll, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, mintToken, principal, setSecret, setUpRelease, stack } from "../support/release.js";

const hourMs = 3_600_000;
const clock = manualClock("2026-03-02T10:00:00Z");
const helper = "service:helper";
const holding = { principal: helper, kind: "secret", name: "GITHUB_PAT" };
let node;
let call;
let root;
let child;
let grandchild;

/** At 10:00 a release; at 11:00 a rotation and a tree of grants; at 12:00 a revoke, a refusal and a new mint. */
beforeAll(async () => {
  node = await startNode({ clock, runGrantTtlMax: 86_400 });
  const { client } = node;
  call = (op, params) => client.call(op, params, { stack });
  await setUpRelease(client, { secrets: { GITHUB_PAT: "first-value", NPM_TOKEN: "never-used" } });
  const first = await mintToken(client, { run: "first", ttl: 60 });
  await client.open(first.token, ["github"]);

  clock.advance(hourMs);
  await setSecret(client, "GITHUB_PAT", "second-value");
  await call("principal/create", { principal: helper });
  await call("grant/put", { ...holding, reason: "for one job" });
  root = await mintToken(client, { run: "root", budget: 10, ttl: 7200 });
  await client.open(root.token, ["github"]);
  child = await mintToken(client, { run: "child", principal: helper, parent: root.grant.id, budget: 4, ttl: 7200 });
  for (const _ of [1, 2]) await client.open(child.token, ["github"]);
  grandchild = await mint(client, { run: "grandchild", parent: child.grant.id, budget: 1, ttl: 7200 });

  clock.advance(hourMs);
  await call("delegate/revoke", { id: child.grant.id });
  await call("grant/revoke", holding);
  await client.open(child.token, ["github"]).catch(() => {});
});

function nonZero({ from, seconds }, counts) {
  const timeOf = (at) => new Date(Date.parse(from) + at * seconds * 1000).toISOString().slice(11, 16);
  return Object.fromEntries(counts.flatMap((count, at) => (count > 0 ? [[timeOf(at), count]] : [])));
}

test("activity puts each release and refusal in the bucket of its time", async () => {
  const { buckets, releases, refusals } = await call("audit/activity", {});
  expect(nonZero(buckets, releases)).toEqual({ "10:00": 1, "11:00": 3 });
  expect(nonZero(buckets, refusals)).toEqual({ "12:00": 1 });
  const later = await call("audit/activity", { from: "90m", to: "30m" });
  expect(nonZero(later.buckets, later.releases)).toEqual({ "11:00": 3 });
  expect(nonZero(later.buckets, later.refusals)).toEqual({});
});

test.each([
  { from: "0001-01-01" },
  { to: "1999-01-01" },
  { from: "2999-01-01" },
  { from: "119m" },
  { from: "@0", to: "@0" },
])("any period has 1 to 120 buckets: %j", async (period) => {
  const { buckets, releases } = await call("audit/activity", period);
  expect(releases).toHaveLength(buckets.count);
  expect(buckets.count).toBeGreaterThanOrEqual(1);
  expect(buckets.count).toBeLessThanOrEqual(120);
});

test("the grid agrees with audit holders at every position", async () => {
  const { size } = await call("ledger/status", {});
  const last = (await node.events()).findLast(({ type }) => type === "StandingGrantPut").position;
  for (let position = 0; position < size; position++) {
    const at = `@${position}`;
    const { rows, columns } = await call("audit/holdings", { at });
    const expected = {};
    for (const { name } of columns) {
      const { items, others } = await call("audit/holders", { secret: name, at });
      for (const { principal, since, handed, live_run_grant_count: live } of [...items, ...others]) {
        expected[`${principal} ${name}`] = { standing: since !== null, handed: handed !== null, live };
      }
    }
    const cells = rows.flatMap((row) =>
      row.cells.map((cell, column) => [`${row.principal} ${columns[column].name}`, cell]),
    );
    expect(Object.fromEntries(cells.filter(([, cell]) => cell)), at).toEqual(expected);
    if (position >= last) expect(Object.keys(expected).length).toBeGreaterThanOrEqual(3);
  }
});

test("the grid is searched and paged, and what was searched for is not recorded", async () => {
  const window = await call("audit/holdings", { first_row: 1, rows: 1, first_column: 1, columns: 1 });
  expect(window).toMatchObject({
    row_count: 2,
    column_count: 2,
    rows: [{ principal }],
    columns: [{ name: "NPM_TOKEN" }],
  });
  expect(await call("audit/holdings", { name_contains: "npm_t" })).toMatchObject({ row_count: 1, column_count: 1 });
  expect(await call("audit/holdings", { principal_contains: "%" })).toMatchObject({ row_count: 0, rows: [] });
  expect((await node.events()).at(-1).data).toMatchObject({ question: "holdings", params: [] });
});

test("the grid names the changes of standing grants on either side", async () => {
  const changes = (await node.events())
    .filter(({ type }) => type.startsWith("StandingGrant"))
    .map(({ position }) => position);
  expect(await call("audit/holdings", { at: `@${changes[2]}` })).toMatchObject({
    previous_change: changes[1],
    next_change: changes[3],
  });
});

test("a timeline has each version, each holder's grants, and who was handed it when", async () => {
  const { buckets, versions, holders } = await call("audit/timeline", { secret: "GITHUB_PAT" });
  const hours = ({ began, ended }) => [began.at.slice(11, 13), ended?.at.slice(11, 13)];
  expect(versions.map((each) => [each.version, each.releases, ...hours(each)])).toEqual([
    [1, 1, "10", "11"],
    [2, 3, "11", undefined],
  ]);
  expect(holders.map((each) => [each.principal, each.grants.map(hours), nonZero(buckets, each.releases)])).toEqual([
    [helper, [["11", "12"]], { "11:00": 2 }],
    [principal, [["10", undefined]], { "10:00": 1, "11:00": 1 }],
  ]);
  await expect(call("audit/timeline", { secret: "GITHUB_PTA" })).rejects.toThrow("unknown secret");
});

test("a tree starts at the root, tells spending from carving, and says what ended each branch", async () => {
  const { items } = await call("audit/tree", { grant: grandchild.id });
  expect(
    items.map(({ run, budget, used, carved, end }) => [run, budget, used, carved, end?.cause, end?.through]),
  ).toEqual([
    ["root", 10, 1, 4, undefined, undefined],
    ["child", 4, 2, 1, "revoked", undefined],
    ["grandchild", 1, 0, 0, "revoked", child.grant.id],
  ]);
  expect(items[2].end.story).toContain(`revoked ${child.grant.id}`);
});

test("run grants are found newest first, a page at a time", async () => {
  const names = async (params) => (await call("audit/runs", params)).items.map(({ run }) => run);
  expect(await names({ only: "live" })).toEqual(["root"]);
  expect(await names({ only: "parents" })).toEqual(["child", "root"]);
  expect(await names({ principal: helper })).toEqual(["child"]);
  const { next } = await call("audit/runs", { limit: 3 });
  expect(await names({ before: next })).toEqual(["first"]);
});

test("a tree past its limit still holds the grant that was asked for, and counts the rest", async () => {
  const parent = await mint(node.client, { budget: 600, ttl: 600 });
  const narrow = () => mint(node.client, { parent: parent.id, budget: 1, ttl: 60 });
  await Promise.all(Array.from({ length: 510 }, narrow));
  const { id } = await narrow();
  const { items } = await call("audit/tree", { grant: id });
  expect([items.length, items[0].children, items.at(-1).grant]).toEqual([501, 511, id]);
});
