import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { LedgerFault } from "../../src/ledger/errors.js";
import { times } from "../fleet/support.js";
import { startNode } from "../support/chassis.js";
import { startEsdbDouble } from "../support/esdb/double.js";
import { setUpRelease } from "../support/release.js";
import { blob, commit, eventually, failureOf, listed, open, readAll } from "./fixtures.js";

async function cluster(options = {}) {
  const double = await startEsdbDouble(options);
  onTestFinished(() => double.stop());
  return double;
}

test("a store watches 1,000 ledgers and answers for all of them at once", { timeout: 180_000 }, async () => {
  const double = await cluster();
  const [store, other] = [await open(double.url), await open(double.url)];
  const heard = new Set();
  for (let index = 0; index < 1000; index++) store.watch(`t${index}`, () => heard.add(index));
  await eventually(() => expect(heard.size).toBe(1000));
  heard.clear();
  await times(1000, (index) => other.append(`t${index}`, commit(0)));
  await eventually(() => expect(heard.size).toBe(1000));
  expect(await times(1000, (index) => store.head(`t${index}`))).toEqual(Array(1000).fill(1));
  await store.close();
  await eventually(() => expect(double.openReads()).toBe(0));
});

test("a node with more tenants than a connection has streams serves them, and restarts", {
  timeout: 180_000,
}, async () => {
  const { url: store } = await cluster();
  const first = await startNode({ store });
  await times(110, (index) => first.client.call("tenant/create", { name: `t${index}` }));
  await first.stop();
  const node = await startNode({ store, data: first.data });
  expect((await node.client.call("tenant/list", {})).items).toHaveLength(111);
  await setUpRelease(node.clientFor({ tenant: "t109" }));
  await node.stop();
});

test("calls that wait for a stream fail with the one that finds the server gone, and were never sent", async () => {
  const double = await cluster();
  const store = await open(double.url);
  double.hang();
  const failures = await times(400, (index) => failureOf(store.put(`t${index}`, "sealed", blob())));
  expect(failures.filter(({ outcome }) => outcome === "unknown")).toHaveLength(80);
  double.heal();
  expect(await store.head("default")).toBe(0);
});

test("head checks share one empty append, across tenants", async () => {
  const double = await cluster();
  const store = await open(double.url);
  await times(200, (index) => store.head(`t${index % 20}`));
  expect(double.emptyAppends()).toBe(1);
});

test("a head check never relies on an empty append that was sent before it", async () => {
  const double = await cluster();
  const store = await open(double.url);
  const early = store.head("default");
  await sleep(0);
  await Promise.all([early, store.head("default"), store.head("other")]);
  expect(double.emptyAppends()).toBe(2);
});

test.each([{ $maxCount: 1000 }, { $maxAge: 86_400 }, { $tb: 1 }])(
  "a ledger whose stream has %j is not served, and can still be read",
  async (metadata) => {
    const double = await cluster();
    await (await open(double.url)).append("default", commit(0, 3));
    double.log.setMetadata("txco.ledger-default", metadata);
    const store = await open(double.url);
    for (const call of [() => store.head("default"), () => store.append("default", commit(3))]) {
      const error = await call().catch((thrown) => thrown);
      expect(error).toBeInstanceOf(LedgerFault);
      expect(error.message).toContain(`txco.ledger-default has ${Object.keys(metadata)[0]}`);
    }
    expect(await (await open(double.url, { readOnly: true })).head("default")).toBe(3);
    double.log.setMetadata("txco.ledger-default", { $cacheControl: 10, $tb: 0 });
    expect(await store.append("default", commit(3))).toBe("appended");
    expect(await readAll(store)).toHaveLength(4);
  },
);

test("a ledger that was scavenged is not served once its metadata is clean, nor is a listing that may be cut", async () => {
  const double = await cluster();
  await (await open(double.url)).append("default", commit(0, 3, { sealed: [blob(), blob()] }));
  double.log.setMetadata("txco.ledger-default", { $maxCount: 1 });
  double.log.scavenge();
  double.log.setMetadata("txco.ledger-default", {});
  double.log.setMetadata("txco.sealed-default", { $maxCount: 1 });
  const store = await open(double.url);
  await expect(store.head("default")).rejects.toThrow("lost its events before 2");
  await expect(listed(store)).rejects.toThrow("txco.sealed-default has $maxCount");
});

test("a running node stops the tenant whose stream is given a limit, and serves the others", async () => {
  const double = await cluster();
  const first = await startNode({ store: double.url });
  await first.client.call("tenant/create", { name: "other" });
  double.log.setMetadata("txco.ledger-default", { $maxAge: 86_400 });
  const refusal = { code: "txco_secret_disabled", message: expect.stringContaining("$maxAge") };
  await eventually(() => expect(first.client.call("secret/list", {})).rejects.toMatchObject(refusal));
  await first.stop();
  const node = await startNode({ store: double.url, data: first.data });
  await expect(node.client.call("secret/list", {})).rejects.toMatchObject(refusal);
  expect((await node.clientFor({ tenant: "other" }).call("secret/list", {})).items).toEqual([]);
  await node.stop();
});
