import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { invokeOp } from "../../src/runtime/op.js";
import { noParams } from "../../src/runtime/shapes.js";
import { manualClock, startNode, startProcess } from "../support/chassis.js";
import { mintToken, setUpRelease } from "../support/release.js";
import {
  esdb,
  eventually,
  inStore,
  newPath,
  newStore,
  open,
  postgres,
  sqlite,
  storedEvents,
  times,
} from "./support.js";

const openNames = (node) => node.chassis.tenants.open.map(({ name }) => name);
const rests = (node, tenant) => eventually(() => expect(openNames(node)).not.toContain(tenant));
const expiries = async (store, tenant) =>
  (await storedEvents(store, tenant)).filter(({ type }) => type === "RunGrantExpired");

async function newTenant(node, tenant, terms = {}) {
  await node.client.call("tenant/create", { name: tenant });
  const client = node.clientFor({ tenant });
  await setUpRelease(client);
  return { client, ...(await mintToken(client, terms)) };
}

test("a resting tenant holds no file, and its token opens again, with or without its state file", async () => {
  const node = await startNode({ tenantIdleTimeout: "0" });
  const { token, client, grant } = await newTenant(node, "shop", { budget: 2 });
  const projections = join(node.data, "projections");
  const files = () => readdirSync(projections).filter((file) => file.startsWith("shop.state"));

  expect((await open(node, token)).status).toBe(200);
  await rests(node, "shop");
  expect(files()).toEqual(["shop.state.db"]);
  rmSync(join(projections, "shop.state.db"));
  expect((await open(node, token)).status).toBe(200);
  await rests(node, "shop");
  expect((await open(node, token)).status).toBe(403);
  expect(await client.call("audit/releases", { grant: grant.id })).toMatchObject({ items: [{}, {}] });
});

test("a tenant does not rest under an op that is still reading its state", async () => {
  const node = await startNode({ tenantIdleTimeout: "0" });
  const run = async (_params, { tenant: { ledger } }) => {
    const { state } = ledger;
    await node.client.call("tenant/create", { name: "idle" });
    await rests(node, "idle");
    return state.principals.get("service:nobody") ?? "read";
  };
  const request = { tenant: "default", caller: (await node.chassis.tenants.get("default")).ledger.ownCaller() };
  const op = { callers: ["node"], params: noParams, run };
  expect(await invokeOp(node.chassis.tenants, "test/slow", op, {}, request)).toBe("read");
  await rests(node, "default");
});

test("a tenant that is slow to catch up delays neither the expiries of the others nor their rest", async () => {
  const [clock, store] = [manualClock(), await newStore(sqlite)];
  const node = await startNode({ store, clock, tenantIdleTimeout: "0" });
  await newTenant(node, "shop", { ttl: 100 });
  await rests(node, "shop");
  const { ledger } = await node.chassis.tenants.get("default");
  let caughtUp;
  const sync = vi.spyOn(ledger, "sync").mockReturnValue(new Promise((resolve) => (caughtUp = resolve)));
  try {
    await eventually(() => expect(sync).toHaveBeenCalled());
    clock.advance(100_000);
    await eventually(async () => expect(await expiries(store, "shop")).toHaveLength(1));
    await rests(node, "shop");
    expect(sync).toHaveBeenCalledOnce();
  } finally {
    caughtUp();
  }
});

for (const driver of [sqlite, postgres, esdb]) {
  describe.skipIf(driver.skip)(`on ${driver.name}`, () => {
    test("a grant of a tenant that is not open expires on time, through a restart with no files and a lost timetable", async () => {
      const clock = manualClock();
      const [store, secretMasterKey] = [await newStore(driver), newPath("master.key")];
      const start = () => startNode({ store, secretMasterKey, clock, tenantIdleTimeout: "0" });
      const first = await start();
      const tenants = ["one", "two", "three"];
      await times(3, (index) => newTenant(first, tenants[index], { ttl: 100 * (index + 1) }));
      await eventually(() => expect(openNames(first)).toEqual(["_system"]));
      const expiresAlone = async (tenant) => {
        clock.advance(100_000);
        await eventually(async () => expect(await expiries(store, tenant)).toHaveLength(1));
        for (const later of tenants.slice(tenants.indexOf(tenant) + 1))
          expect(await expiries(store, later)).toEqual([]);
      };
      await expiresAlone("one");
      await first.stop();

      const second = await start();
      await expiresAlone("two");
      expect(readdirSync(join(second.data, "projections"))).not.toContain("three.state.db");
      await second.stop();

      await inStore(store, async (raw) => {
        for (const name of await raw.listSlots("_system")) {
          const { version } = await raw.readSlot("_system", name);
          await raw.writeSlot("_system", name, { version: version + 1, bytes: Buffer.from("rubbish") });
        }
      });
      await start();
      await expiresAlone("three");
    });
  });
}

describe.skipIf(postgres.skip)("on a fleet", () => {
  test("a node does nothing for a tenant that it does not serve, until the node that does is killed", async () => {
    const [store, secretMasterKey] = [await newStore(postgres), newPath("master.key")];
    const serving = await startProcess({ env: { TXCO_STORE: store, TXCO_SECRET_MASTER_KEY: secretMasterKey } });
    let ahead = 0;
    const other = await startNode({ store, secretMasterKey, clock: () => Date.now() + ahead });
    const calls = ["read", "head", "get", "readSlot"].map((method) => vi.spyOn(other.chassis.storage.store, method));

    const { token } = await newTenant(serving, "shop", { ttl: 600 });
    expect(await times(20, async () => (await open(serving, token)).status)).toEqual(Array(20).fill(200));
    expect(calls.flatMap(({ mock }) => mock.calls).filter(([tenant]) => tenant === "shop")).toEqual([]);

    await serving.stop("SIGKILL");
    ahead = 601_000;
    await eventually(async () => expect(await expiries(store, "shop")).toHaveLength(1));
  });
});
