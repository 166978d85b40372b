import { rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreError } from "../../src/ledger/stores/store.js";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { times } from "../support/tenant.js";
import { declaredTenant, principal, refused, stackWith } from "./declared-tenant.js";

const node = await startNode();
const sameStore = {
  store: `sqlite:${join(node.data, "ledger.db")}`,
  secretMasterKey: join(node.data, "master.key"),
};

const keys = (prefix) => times(30, (index) => `${prefix}_${String(index).padStart(2, "0")}`);
const fleet = times(16, (index) => `service:fleet-${index}`);
const small = { api: stackWith({ principals: { [principal]: { sandboxes: ["app"] } }, pull: "any" }) };

/** Some 500 changes: it drops `service:api`, closes the secrets, and gives each of a fleet 30 grants. */
function large(prefix) {
  const principals = Object.fromEntries(fleet.map((name) => [name, { sandboxes: ["app"] }]));
  return { api: stackWith({ principals }, { app: Object.fromEntries(keys(prefix).map((name) => [name, name])) }) };
}

async function accessAt(tenant, at = node) {
  const client = at.clientFor({ tenant: tenant.name });
  return {
    version: (await client.call("stack/list", {})).items[0].version,
    pull: (await client.call("secret/show", { name: "DB_URL" }, { stack: "api" })).pull,
    held: await Promise.all([principal, fleet[0], fleet.at(-1)].map((who) => tenant.held(who, at))),
    holders: (await client.call("audit/holders", { secret: "DB_URL", stack: "api" })).items.length,
  };
}
const untouched = { version: 1, pull: "any", held: [["DB_URL"], [], []], holders: 1 };
const applied = (prefix) => ({ version: 2, pull: "none", held: [[], keys(prefix), keys(prefix)], holders: 0 });

/** Calls `before` ahead of each commit that stages or activates, with how many have gone before it. */
function watchStaging(before) {
  const { store } = node.chassis.storage;
  const append = store.append.bind(store);
  let seen = 0;
  const spy = vi.spyOn(store, "append").mockImplementation(async (tenant, commit) => {
    if (commit.events.some(({ body }) => body.includes('"stg_'))) await before(seen++);
    return append(tenant, commit);
  });
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test.each([1, 3])(
  "an apply that fails after %i of its 4 commits leaves nothing, and misleads no later one",
  async (stored) => {
    const tenant = await declaredTenant(node);
    await tenant.apply(small);
    const spy = watchStaging((seen) => seen < stored || Promise.reject(new StoreError("rejected", "the disk is full")));
    await refused(tenant.apply(large("LOST")), "store");
    spy.mockRestore();
    expect((await tenant.events()).filter(({ data }) => data.staged).length).toBeGreaterThanOrEqual(200);
    expect(await accessAt(tenant)).toEqual(untouched);

    let other = await startNode(sameStore);
    expect(await accessAt(tenant, other)).toEqual(untouched);
    await other.stop();
    other = await startNode({ ...sameStore, data: other.data });
    expect(await accessAt(tenant, other)).toEqual(untouched);

    await other.clientFor({ tenant: tenant.name }).call("stack/apply", { stacks: large("KEPT") });
    expect([await accessAt(tenant), await accessAt(tenant, other)]).toEqual([applied("KEPT"), applied("KEPT")]);
    await other.stop();
    rmSync(join(other.data, "projections"), { recursive: true });
    other = await startNode({ ...sameStore, data: other.data });
    expect(await accessAt(tenant, other)).toEqual(applied("KEPT"));
    await other.stop();
  },
);

test("a revoke that is made while an apply is being staged is not undone by it", async () => {
  const tenant = await declaredTenant(node);
  await tenant.apply(small);
  const { api } = large("KEY");
  const access = `${api["ACCESS.yaml"]}  ${principal}: { sandboxes: [db] }\n`;
  const other = await startNode(sameStore);
  const holding = { principal, kind: "secret", name: "DB_URL" };
  watchStaging(
    (seen) => seen === 1 && other.clientFor({ tenant: tenant.name }).call("grant/revoke", holding, { stack: "api" }),
  );
  const stacks = { api: { ...api, "ACCESS.yaml": access, "SANDBOXES/db.yaml": "env: { DB: secret:DB_URL }" } };
  await refused(tenant.apply(stacks), "conflict", "revoked by hand");
  expect(await accessAt(tenant)).toEqual({ ...untouched, held: [[], [], []], holders: 0 });
  await other.stop();
});

test("rotations and other principals' grants do not make an apply start again", async () => {
  const tenant = await declaredTenant(node);
  await tenant.apply(small);
  const other = await startNode(sameStore);
  const busy = other.clientFor({ tenant: tenant.name });
  await busy.call("principal/create", { principal: "service:by-hand" }, { stack: "api" });
  watchStaging(async (seen) => {
    // Each of these costs the commit its position, so only every other attempt gets them.
    if (seen % 2 === 1) return;
    await setSecret(busy, "DB_URL", `rotated ${seen}`, { stack: "api" });
    await busy.call(
      "grant/put",
      { principal: "service:by-hand", kind: "secret", name: `KEY_${seen}` },
      { stack: "api" },
    );
  });
  await tenant.apply(large("KEY"));
  expect(new Set((await tenant.events()).flatMap(({ data }) => data.staged ?? [])).size).toBe(1);
  expect(await accessAt(tenant)).toEqual(applied("KEY"));
  await other.stop();
});

test("an activation that is folded over several turns shows none of its changes, and then all", async () => {
  const tenant = await declaredTenant(node);
  await tenant.apply(small);
  const other = await startNode(sameStore);
  onTestFinished(() => other.stop());
  const ledgers = await Promise.all(
    [node, other].map(async (at) => (await at.chassis.tenants.get(tenant.name)).ledger),
  );
  const seen = new Set();
  const look = () => {
    for (const { state } of ledgers)
      seen.add(fleet.reduce((sum, who) => sum + (state.standingCounts.get(who) ?? 0), 0));
  };
  let looking = true;
  const watcher = (async () => {
    for (; looking; await nextTurn()) look();
  })();
  await tenant.apply(large("KEY"));
  await ledgers[1].sync();
  looking = false;
  await watcher;
  look();
  expect([...seen]).toEqual([0, 480]);
});
