import { beforeAll, expect, test } from "vitest";
import {
  answering,
  caughtUp,
  declare as declareFeeds,
  reaches as feedReaches,
  startReceiver,
} from "../feeds/support.js";
import { eventually } from "../fleet/support.js";
import { leasingTenant, startDatabase } from "../leases/leasing.js";
import { startNode } from "../support/chassis.js";
import { lacksPostgres } from "../support/postgres.js";
import { standInWitness } from "../witnesses/counterparts.js";
import { declare as declareWitnesses, newLedger, reaches as witnessesReach } from "../witnesses/support.js";
import { doctor } from "./support.js";

let node;

beforeAll(async () => {
  node = await startNode();
});

const examine = (tenant, TXCO_TOKEN = node.token) => doctor(["--tenant", tenant], { TXCO_URL: node.url, TXCO_TOKEN });

test("a feed whose receiver fails, and then says that it is gone", async () => {
  const [{ name, client }, receiver] = [await newLedger(node), await startReceiver()];
  await declareFeeds(client, { siem: { url: receiver.url, format: "ocsf" } });
  await caughtUp(client);
  expect((await examine(name)).found("feeds")).toBe("ok: siem: delivering");
  receiver.answer = answering(500);
  await client.call("secret/generate", { name: "UNSENT" });
  await feedReaches(client, { state: "failing" });
  expect((await examine(name)).found("feeds")).toMatch(/^fail: the feed siem is failing, .*500.* => put its receiver/);
  receiver.answer = answering(410);
  await feedReaches(client, { state: "disabled" });
  expect((await examine(name)).found("feeds")).toMatch(/^fail: the feed siem is disabled.* txco feed rewind$/);
});

test("a witness that does not know the ledger, and one that has seen more of it", async () => {
  const { name, client, key } = await newLedger(node);
  const witnesses = [await standInWitness("stranger", []), await standInWitness("ahead", [key])];
  witnesses[1].latest.set(key.split("+")[0], { size: 500 });
  await declareWitnesses(client, witnesses);
  await witnessesReach(client, { status: "failing" }, { status: "rollback" });
  expect((await examine(name)).found("witnesses")).toMatch(
    /^fail: the witness stranger is not cosigning: .*\nfail: the witness ahead reports a rollback => /,
  );
});

test.skipIf(lacksPostgres())("a lease whose database is down when its run ends", async () => {
  const postgres = await startDatabase();
  const tenant = await leasingTenant(node, postgres);
  const { grant, url } = await tenant.lease();
  expect((await examine(tenant.name)).found("leases")).toMatch(/^ok: 1 open/);
  await postgres.stop();
  await tenant.call("delegate/close", { id: grant.id });
  await eventually(async () => expect(await tenant.leases()).toMatchObject([{ problem: expect.any(String) }]));
  const { found, printed } = await examine(tenant.name);
  expect(found("leases")).toMatch(
    /^fail: a credential from the source db cannot be revoked .* txco lease list --live$/,
  );
  for (const each of [url, tenant.managerUrl]) expect(printed).not.toContain(new URL(each).password);
});

test("a credential that may not see these is not refused for asking", async () => {
  const { token } = await node.client.call("token/create", { role: "stack", stack: "release" });
  const before = await node.events();
  expect((await examine("default", token)).found("tenant")).toMatch(/^skip: only an auditor/);
  expect(await node.events()).toEqual(before);
});
