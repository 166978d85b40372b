import { describe, expect, test, vi } from "vitest";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { StoreError } from "../../src/ledger/stores/store.js";
import { esdb, inStore, metric, newPath, newStore, postgres, servingNode } from "../fleet/support.js";
import { startNode, startProcess } from "../support/chassis.js";
import { mint, setSecret, setUpRelease } from "../support/release.js";
import { times } from "../support/tenant.js";
import {
  answering,
  caughtUp,
  declare,
  eventually,
  listed,
  newKey,
  range,
  reaches,
  skippingClock,
  startReceiver,
} from "./support.js";

const siem = ({ url }) => ({ out: { url, format: "ocsf" } });
const startOf = async (node) => (await node.events()).find(({ type }) => type === "FeedDeclared").position;

describe("a feed", () => {
  test("whose node is killed while a batch is unanswered sends that batch again, under its id", async () => {
    const [first, receiver] = [await startProcess(), await startReceiver(() => {})];
    await setSecret(first.client, "KEY", newKey());
    await declare(first.client, { out: { url: receiver.url, format: "webhook", signing_key: "secret:KEY" } });
    await eventually(() => expect(receiver.posts).toHaveLength(1));
    await setSecret(first.client, "LATER", "value");
    await first.stop("SIGKILL");
    receiver.answer = answering(200);
    const second = await startNode({ data: first.data });
    const { position } = await caughtUp(second.client);
    expect(receiver.positions()).toEqual(range(await startOf(second), position));
    expect(receiver.posts[1].headers["webhook-id"]).toBe(receiver.posts[0].headers["webhook-id"]);
  });

  test("keeps its tenant open until it has delivered, and sends what happens while the tenant rests", async () => {
    const clock = skippingClock();
    const [node, receiver] = [await startNode({ clock, tenantIdleTimeout: "0" }), await startReceiver(answering(503))];
    const isOpen = () => node.chassis.tenants.open.some(({ name }) => name === "default");
    await setUpRelease(node.client);
    await declare(node.client, siem(receiver));
    await mint(node.client, { ttl: 60 });
    await eventually(() => expect(receiver.posts.length).toBeGreaterThan(1));
    expect(isOpen()).toBe(true);
    receiver.answer = answering(200);
    await eventually(() => expect(isOpen()).toBe(false));
    clock.skip(60_000);
    await eventually(() => expect(receiver.accepted.at(-1).body).toContain("RunGrantExpired"));
    expect(receiver.positions()).toEqual(range(await startOf(node), (await node.events()).length));
  });

  test("that a 410 has disabled stays in the metrics while nobody uses its tenant", async () => {
    const [node, receiver] = [await startNode({ tenantIdleTimeout: "0" }), await startReceiver(answering(410))];
    await declare(node.client, siem(receiver));
    await reaches(node.client, { state: "disabled" });
    const tenant = await node.chassis.tenants.get("default");
    await tenant.ledger.settle();
    const { nextJobAt } = node.features.feeds.reactor;
    expect(nextJobAt(tenant, 1000)).toBe(1000);
    expect(await metric(node, "txco_feeds_failing")).toBe(1);
    receiver.answer = answering(200);
    await node.client.call("feed/rewind", { name: "out", from: "now" });
    await eventually(() => expect(node.chassis.tenants.open.map(({ name }) => name)).toEqual(["_system"]));
  });

  test("that is down for an hour is stuck, shows in the metrics, and catches up", async () => {
    const clock = skippingClock();
    const [{ node, token }, receiver] = [await servingNode({ clock }), await startReceiver(answering(500))];
    await declare(node.client, siem(receiver));
    await Promise.all(times(400, () => node.client.open(token, ["github"])));
    await reaches(node.client, { state: "failing" });
    clock.skip(3_600_000);
    await reaches(node.client, { state: "stuck" });
    expect(await metric(node, "txco_feed_lag_events")).toBeGreaterThan(1200);
    expect(await metric(node, "txco_feeds_failing")).toBe(1);
    receiver.answer = answering(200);
    clock.skip(60_000);
    const { position } = await caughtUp(node.client);
    expect(receiver.positions()).toEqual(range(await startOf(node), position));
    expect([await metric(node, "txco_feed_lag_events"), await metric(node, "txco_feeds_failing")]).toEqual([0, 0]);
    const told = (await node.events()).map(({ type }) => type).filter((type) => type.startsWith("Feed"));
    expect(told).toEqual(["FeedDeclared", "FeedStalled", "FeedRecovered"]);
  });

  test("repeats nothing after a restart, and only repeats work when its slot is lost", async () => {
    const [first, receiver] = [await startNode(), await startReceiver()];
    await declare(first.client, siem(receiver));
    await caughtUp(first.client);
    await first.stop();
    const second = await startNode({ data: first.data });
    await setSecret(second.client, "LATER", "value");
    const all = range(await startOf(second), (await caughtUp(second.client)).position);
    await second.stop();
    await inStore(second.chassis.storage.storeUrl, async (store) => {
      const { version, bytes } = await store.readSlot("default", "feed/out");
      const edited = Buffer.from(`${bytes} `);
      await store.writeSlot("default", "feed/out", { version: version + 1, bytes: edited });
    });
    await caughtUp((await startNode({ data: first.data })).client);
    expect(receiver.positions()).toEqual([...all, ...all]);
  });

  test("says why it waits while no slot can be written", async () => {
    const [node, receiver] = [await startNode(), await startReceiver()];
    const refusing = vi.spyOn(node.chassis.storage.store, "writeSlot");
    refusing.mockRejectedValue(new StoreError("rejected", "no table"));
    await declare(node.client, siem(receiver));
    await reaches(node.client, { state: "failing", last_error: "the store is unavailable: no table" });
    refusing.mockRestore();
    const { position } = await caughtUp(node.client);
    expect(receiver.positions()).toEqual(range(await startOf(node), position));
  });

  test("records a 410 once the store takes events again", async () => {
    const clock = skippingClock();
    const node = await startNode({ clock });
    const append = vi.spyOn(node.chassis.storage.store, "append");
    const receiver = await startReceiver((response) => {
      if (receiver.posts.length === 1) append.mockRejectedValue(new StoreError("rejected", "the disk is full"));
      answering(410)(response);
    });
    await declare(node.client, siem(receiver));
    await eventually(() => expect(append.mock.settledResults.at(-1).type).toBe("rejected"));
    append.mockRestore();
    await reaches(node.client, { state: "failing" });
    clock.skip(60_000);
    await reaches(node.client, { state: "disabled" });
    expect((await node.events()).at(-1)).toMatchObject({ type: "FeedStalled" });
  });

  test("goes on from the fork after a restore, even if its slot is of the lost history", async () => {
    const [{ node, token }, receiver] = [await servingNode(), await startReceiver()];
    await declare(node.client, siem(receiver));
    const { position: fork } = await caughtUp(node.client);
    const backup = newPath("backup");
    await writeBackup(backup, readOwnLedgers(node.chassis.settings), () => {});
    await node.client.open(token, ["github"]);
    await caughtUp(node.client);
    const ahead = await node.chassis.storage.store.readSlot("default", "feed/out");
    await declare(node.client, {});
    await eventually(async () => expect(await listed(node.client)).toEqual([]));
    await node.stop();
    const report = await restoreLedgers(node.chassis.settings, { progress: () => {}, backup });
    const toRedo = report.ledgers.flatMap(({ lost }) => lost?.redo ?? []).map(({ type }) => type);
    expect(toRedo).toContain("FeedRemoved");
    await inStore(node.chassis.storage.storeUrl, (store) =>
      store.writeSlot("default", "feed/out", { ...ahead, version: 2 }),
    );
    receiver.accepted.length = 0;
    const restored = await startNode({ data: node.data });
    await Promise.all(times(5, (index) => setSecret(restored.client, `AFTER_${index}`, "value")));
    const { position } = await caughtUp(restored.client);
    expect(receiver.positions()).toEqual(range(fork, position));
    expect(receiver.events()[0].metadata.event_code).toBe("LedgerRestored");
  });

  for (const driver of [postgres, esdb]) {
    test.skipIf(driver.skip)(`on ${driver.name} is sent by one node at a time, and outlives either`, async () => {
      const [store, receiver] = [await newStore(driver), await startReceiver()];
      const { node: first, token } = await servingNode({ store });
      const second = await startNode({ store, secretMasterKey: `${first.data}/master.key` });
      await declare(first.client, siem(receiver));
      for (let round = 0; round < 5; round++) {
        await Promise.all([first, second].map(({ client }) => client.open(token, ["github"])));
      }
      await caughtUp(second.client);
      await first.stop();
      await second.client.open(token, ["github"]);
      const { position } = await caughtUp(second.client);
      expect(receiver.positions()).toEqual(range(await startOf(second), position));
    });
  }
});
