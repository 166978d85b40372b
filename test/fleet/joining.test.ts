import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, test, vi } from "vitest";
import { Watchers } from "../../src/ledger/stores/postgres/watchers.js";
import { Chassis } from "../../src/runtime/chassis.js";
import { settingsSchema } from "../../src/runtime/settings.js";
import { adminListener } from "../../src/server/admin-listener.js";
import { wireFeatures } from "../../src/server/features.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { sql } from "../support/postgres.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { eventually, metric, newPath, newStore, open, postgres, readiness, sqlite, storedLines } from "./support.js";

test("of nodes that start together with master keys of their own, one goes on and the rest are told why", async () => {
  const store = await newStore(sqlite);
  const starts = await Promise.allSettled([0, 1, 2].map(() => startNode({ store })));

  const started = starts.filter(({ status }) => status === "fulfilled").map(({ value }) => value);
  expect(started).toHaveLength(1);
  for (const { reason } of starts.filter(({ status }) => status === "rejected")) {
    expect(reason.message).toMatch(/master key.*--secret-master-key/);
  }
  await setUpRelease(started[0].client);
});

test("a new node is given no master key in place of the fleet's, and joins once it has a copy", async () => {
  const store = await newStore(sqlite);
  const first = await startNode({ store });
  await setUpRelease(first.client);
  const data = newPath("data");

  await expect(startNode({ store, data })).rejects.toThrow(/master key .* is missing/);
  expect(existsSync(join(data, "master.key"))).toBe(false);
  copyFileSync(join(first.data, "master.key"), join(data, "master.key"));
  const second = await startNode({ store, data });
  expect(await open(second, (await mintToken(first.client)).token)).toMatchObject({ status: 200 });
});

test("a node that is catching up is not ready, and shows how far it has come", async () => {
  const shared = { store: await newStore(sqlite), secretMasterKey: newPath("master.key") };
  const first = await startNode(shared);
  await setUpRelease(first.client);
  const events = (await first.events()).length;

  const logged = [];
  const log = pino({}, { write: (line) => logged.push(JSON.parse(line)) });
  const chassis = await Chassis.open(settingsSchema.parse({ ...shared, data: newPath("data") }), log);
  const listener = await adminListener(chassis, wireFeatures(chassis), undefined);
  atEnd(() => listener.close().then(() => chassis.close()));
  const joining = { url: await listener.listen({ host: "127.0.0.1", port: 0 }) };
  // A slow store stands in for a long history.
  const { store } = chassis.storage;
  const read = store.read.bind(store);
  let proceed;
  const held = new Promise((resolve) => {
    proceed = resolve;
  });
  vi.spyOn(store, "read").mockImplementation(async (tenant, ...range) => {
    if (tenant === "default") await held;
    return read(tenant, ...range);
  });

  // So that only catching up stands between this node and being ready.
  chassis.announced = true;
  const starting = chassis.start();
  const progress = { msg: "catching up", tenant: "default", folded: 0, events };
  await eventually(() => expect(logged).toContainEqual(expect.objectContaining(progress)));
  const ready = await fetch(`${joining.url}/readyz`);
  expect([ready.status, await ready.json()]).toEqual([
    503,
    { ok: false, ledgers_stopped: 0, lag_events: events, reactors_failing: [] },
  ]);
  expect(await metric(joining, "txco_lag_events")).toBe(events);

  proceed();
  await starting;
  expect(await readiness(joining)).toBe(200);
  expect(await metric(joining, "txco_lag_events")).toBe(0);
});

describe.skipIf(postgres.skip)("a history that lost commits and grew back to its size, with no notice of it", () => {
  test.each([
    ["is not added to", async ({ client }, token) => client.open(token, ["github"])],
    ["is not answered from", async ({ client }) => client.call("secret/list", {})],
  ])("%s", async (_rule, ask) => {
    const shared = { store: await newStore(postgres), secretMasterKey: newPath("master.key") };
    const deaf = vi.spyOn(Watchers.prototype, "watch").mockReturnValue(() => {});
    const first = await startNode(shared).finally(() => deaf.mockRestore());
    await setUpRelease(first.client);
    const { token } = await mintToken(first.client);
    const kept = (await storedLines(shared.store)).length;
    await open(first, token);

    // As after a failover to a standby that was behind.
    await sql(
      shared.store,
      `ALTER TABLE events DISABLE TRIGGER ALL; DELETE FROM events WHERE tenant = 'default' AND position >= ${kept}`,
    );
    const second = await startNode(shared);
    expect(await open(second, token)).toMatchObject({ status: 200 });

    await expect(ask(first, token)).rejects.toMatchObject({ status: 503 });
    expect(first.chassis.tenants.stopped).toEqual(["default"]);
    expect(await open(second, token)).toMatchObject({ status: 200 });
  });
});
