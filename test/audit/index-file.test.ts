import { copyFileSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { afterAll, describe, expect, test, vi } from "vitest";
import { segmentEvents } from "../../src/audit/index/segments.js";
import { startNode } from "../support/chassis.js";
import { mintToken, principal, setUpRelease } from "../support/release.js";
import { drivers } from "../support/stores.js";

const indexFile = ({ data }) => join(data, "projections", "default.audit.db");

async function release({ client }, times = 1) {
  const { token } = await mintToken(client, { budget: times });
  for (let left = times; left > 0; left -= 100) {
    await Promise.all(Array.from({ length: Math.min(left, 100) }, () => client.open(token, ["github"])));
  }
}

async function startWithReleases(times, settings) {
  const node = await startNode(settings);
  await setUpRelease(node.client);
  await release(node, times);
  return node;
}

function answers({ client }, at) {
  return Promise.all([
    client.call("audit/trace", { principal, to: at }),
    client.call("audit/releases", { to: at }),
    client.call("audit/holders", { principal, at }),
    client.call("audit/exposure", { principal, at }),
    client.call("audit/findings", { at }),
  ]);
}

describe.each(drivers)("on $name", (driver) => {
  let server;
  afterAll(() => server?.stop());

  test.skipIf(driver.skip)("a question takes in what another node has just committed", async () => {
    server = await driver.start();
    const store = await server.newUrl();
    const writer = await startWithReleases(2, { store });
    const reader = await startNode({ store, secretMasterKey: join(writer.data, "master.key") });
    expect((await reader.client.call("audit/releases", {})).count).toBe(2);
    await release(writer);
    expect((await reader.client.call("audit/trace", { type: "SandboxOpened" })).count).toBe(3);
    await Promise.all([writer.stop(), reader.stop()]);
  });
});

test("an index that was deleted, damaged or taken from another ledger changes no answer", async () => {
  const other = await startWithReleases(1);
  await other.client.call("audit/releases", {});
  await other.stop();
  let node = await startWithReleases(Math.ceil(segmentEvents / 3));
  // The index is fed with nobody asking.
  await vi.waitUntil(() => existsSync(indexFile(node)), { timeout: 30_000 });
  const at = `@${(await node.events()).length - 1}`;
  const expected = await answers(node, at);
  expect(expected[1].count).toBe(Math.ceil(segmentEvents / 3));

  for (const harm of [
    () => {},
    () => rmSync(join(node.data, "projections"), { recursive: true }),
    () => writeFileSync(indexFile(node), "not a database ".repeat(1000)),
    () => copyFileSync(indexFile(other), indexFile(node)),
  ]) {
    await node.stop();
    harm();
    node = await startNode({ data: node.data });
    expect(await answers(node, at)).toEqual(expected);
  }
  await node.client.call("ledger/rebuild", {});
  expect(await answers(node, at)).toEqual(expected);
});

test.each([
  ["after", true],
  ["before", false],
])("an event edited in the store %s it was indexed is never shown, and stops the ledger", async (_when, indexed) => {
  const node = await startWithReleases(1);
  if (indexed) await node.client.call("audit/trace", {});
  const { position } = (await node.events()).find(({ type }) => type === "StandingGrantPut");
  const db = new Database(join(node.data, "ledger.db"));
  db.exec("DROP TRIGGER events_no_update");
  const edit =
    "UPDATE events SET body = replace(body, 'release', 'innocent') WHERE tenant = 'default' AND position = ?";
  db.prepare(edit).run(position);
  db.close();
  await expect(node.client.call("audit/trace", {})).rejects.toThrow(`stopped, at position ${position}`);
  await expect(release(node)).rejects.toThrow("stopped");
});
