import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { startNode, startProcess } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { lacksPostgres, sql } from "../support/postgres.js";
import { scratch } from "../support/scratch.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { fails, patience, times } from "../support/tenant.js";
import { startDelayingProxy } from "./delaying-proxy.js";
import { connect, leasingTenant, principal, roleOf, sourceFile, startDatabase } from "./leasing.js";

describe.skipIf(lacksPostgres())("PostgreSQL leases through faults", () => {
  let node;
  let postgres;
  let second;
  beforeAll(async () => {
    [node, postgres, second] = await Promise.all([startNode(), startDatabase(), startDatabase()]);
  });
  const states = async (tenant) => (await tenant.leases()).map(({ state }) => state);

  test("a revocation waits out an outage, at the server that was recorded, and says why meanwhile", async () => {
    const tenant = await leasingTenant(node, second);
    const [ended, kept] = await Promise.all([tenant.lease(), tenant.lease()]);
    await second.stop("crash");
    await fails(tenant.lease(), "unavailable", `127.0.0.1:${second.port}`);
    await tenant.setManager(postgres.url("postgres"));
    await tenant.call("delegate/close", { id: ended.grant.id });
    await expect
      .poll(() => tenant.leases({ grant: ended.grant.id }), patience)
      .toMatchObject([{ state: "revoking", problem: expect.stringContaining("ECONNREFUSED") }]);
    await second.start();
    await expect.poll(() => tenant.leases({ live: true }), patience).toMatchObject([{ name: roleOf(kept.url) }]);
    expect(await tenant.roles()).toEqual([roleOf(kept.url)]);
  });

  test("a database that hangs delays no other source's lease or revocation", async () => {
    const proxy = await startTcpProxy(postgres.port);
    atEnd(proxy.stop);
    const tenant = await leasingTenant(node, postgres);
    const value_base64 = Buffer.from(tenant.managerUrl.replace(`:${postgres.port}`, `:${proxy.port}`)).toString(
      "base64",
    );
    await tenant.call("secret/set", { name: "SLOW_URL", value_base64 });
    await tenant.apply({
      "SOURCES/slow.yaml": sourceFile({ group: tenant.group, manager: "SLOW_URL" }),
      "SANDBOXES/slow.yaml": "env:\n  URL: lease:slow\n",
      "ACCESS.yaml": `principals:\n  ${principal}:\n    sandboxes: [app, slow]\n`,
    });
    const [early, late] = await Promise.all(times(2, () => tenant.mint({ allow: ["slow"] })));
    await tenant.client.open(early.token, ["slow"]);

    proxy.blackHole();
    await tenant.call("delegate/close", { id: early.grant.id });
    const hanging = fails(tenant.client.open(late.token, ["slow"]), "unavailable", "the lease slow");
    const { grant } = await tenant.lease();
    await tenant.call("delegate/close", { id: grant.id });
    await expect.poll(() => tenant.leases({ grant: grant.id }), patience).toMatchObject([{ state: "revoked" }]);
    expect(await tenant.leases({ grant: early.grant.id })).toMatchObject([{ state: "revoking" }]);
    await hanging;
    proxy.heal();
    await tenant.allRevoked();
  });

  test.each([
    ["BEGIN", "revoked"],
    ["CREATE ROLE", "revoking"],
    ["COMMIT", "revoking"],
  ])("a %s that arrives after its grant's end leaves no role", async (statement, meanwhile) => {
    const proxy = await startDelayingProxy(postgres.port);
    const tenant = await leasingTenant(node, postgres, { port: proxy.port });
    const { grant, token } = await tenant.mint();
    const held = proxy.hold(statement === "COMMIT" ? "COMMIT\0" : statement);
    const opening = tenant.open(token).catch(({ code }) => code);
    const deliver = await held;
    await tenant.call("delegate/revoke", { id: grant.id });
    const waiting = meanwhile === "revoking" && { problem: expect.any(String) };
    await expect.poll(tenant.leases, patience).toMatchObject([{ state: meanwhile, ...waiting }]);
    deliver();
    expect(await opening).toBe("refused");
    await tenant.allRevoked();
  });

  test("a role whose commit is never answered is destroyed", async () => {
    const proxy = await startTcpProxy(postgres.port);
    atEnd(proxy.stop);
    const tenant = await leasingTenant(node, postgres, { port: proxy.port });
    proxy.cutBeforeReply("COMMIT\0", Buffer.from("Z\0\0\0\x05I"));
    await fails(tenant.lease(), "unavailable");
    await tenant.allRevoked();
    expect((await tenant.events("LeaseAbandoned"))[0].data).toMatchObject({ may_exist: true });
  });

  test("after a crash, a half-made role goes, a half-revoked one goes, and a live one stays", async () => {
    const [proxy, crashing] = await Promise.all([startDelayingProxy(postgres.port), startProcess()]);
    const before = await leasingTenant(crashing, postgres, { port: proxy.port });
    const [kept, ended, interrupted] = await Promise.all([before.lease(), before.lease(), before.mint()]);
    const dropping = proxy.hold("DROP ROLE");
    await before.call("delegate/close", { id: ended.grant.id });
    const deliverDrop = await dropping;
    const creating = proxy.hold("CREATE ROLE");
    const opening = before.open(interrupted.token).catch(() => {});
    const deliverCreate = await creating;
    const committing = proxy.hold("COMMIT\0");
    deliverCreate();
    const deliverCommit = await committing;
    await crashing.stop("SIGKILL");
    await opening;
    for (const deliver of [deliverDrop, deliverCommit]) deliver();
    await expect.poll(before.roles, patience).toHaveLength(3);

    const after = before.on(await startNode({ data: crashing.data }));
    const names = [kept.url, await after.open(interrupted.token)].map(roleOf).sort();
    await expect
      .poll(async () => (await states(after)).sort(), patience)
      .toEqual(["live", "live", "revoked", "revoked"]);
    expect(await after.roles()).toEqual(names);
    expect(await after.open(kept.token)).toBe(kept.url);
  });

  test.each([
    ["has a lease", true],
    ["has none", false],
  ])("a restore from a backup that %s ends the leases that it lost too", async (_backup, leased) => {
    const own = await startNode();
    const tenant = await leasingTenant(own, postgres);
    if (leased) await tenant.lease();
    const backup = join(scratch(), "backup");
    await writeBackup(backup, readOwnLedgers(own.chassis.settings), () => {});
    const connection = await connect((await tenant.lease()).url);
    await own.stop();
    await restoreLedgers(own.chassis.settings, { progress: () => {}, backup });

    const restored = tenant.on(await startNode({ data: own.data }));
    await connection.ended;
    await expect.poll(tenant.roles, patience).toEqual([]);
    await restored.allRevoked();
  });

  test("nodes that open one grant at once make one role, and any of them destroys it", async () => {
    const store = await postgres.newDatabase();
    const first = await startNode({ store });
    const other = await startNode({ store, secretMasterKey: join(first.data, "master.key") });
    const here = await leasingTenant(first, postgres);
    const there = here.on({ ...other, clientFor: (options) => other.clientFor({ ...options, token: first.token }) });
    const runs = await Promise.all(times(10, () => here.mint()));
    const urls = await Promise.all(
      runs.flatMap(({ token }) => [here, there, here, there].map((each) => each.open(token))),
    );
    expect([...new Set(urls)].map(roleOf).sort()).toEqual(await here.roles());
    expect(await here.events("LeaseRequested")).toHaveLength(10);
    await sql(urls[0], "SELECT");

    await Promise.all(
      runs.slice(1).map(({ grant }, index) => [here, there][index % 2].call("delegate/close", { id: grant.id })),
    );
    await expect.poll(() => there.leases({ live: true }), patience).toHaveLength(1);
    await first.stop();
    await there.call("delegate/close", { id: runs[0].grant.id });
    await there.allRevoked();
    expect(await there.events("LeaseRevoked")).toHaveLength(10);
  });
});
