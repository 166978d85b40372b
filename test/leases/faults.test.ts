import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { lacksPostgres, sql } from "../support/postgres.js";
import { scratch } from "../support/scratch.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { fails, patience, times } from "../support/tenant.js";
import { startDelayingProxy } from "./delaying-proxy.js";
import { connect, leasingTenant, principal, roleOf, sourceFile, startDatabase, sweep } from "./leasing.js";

describe.skipIf(lacksPostgres())("PostgreSQL leases through faults", () => {
  let node;
  let postgres;
  beforeAll(async () => {
    [node, postgres] = await Promise.all([startNode(), startDatabase()]);
  });

  test("a revocation waits out an outage, at the server that was recorded, and says why meanwhile", async () => {
    const tenant = await leasingTenant(node, postgres);
    const [ended, kept] = await Promise.all([tenant.lease(), tenant.lease()]);
    await postgres.stop("crash");
    await fails(tenant.lease(), "unavailable", `127.0.0.1:${postgres.port}`);
    const elsewhere = await startTcpProxy(postgres.port);
    atEnd(elsewhere.stop);
    await tenant.setManager(tenant.managerUrl.replace(`:${postgres.port}`, `:${elsewhere.port}`));
    await tenant.call("delegate/close", { id: ended.grant.id });
    await expect
      .poll(() => tenant.leases({ grant: ended.grant.id }), patience)
      .toMatchObject([
        { state: "revoking", problem: expect.stringContaining(`ECONNREFUSED 127.0.0.1:${postgres.port}`) },
      ]);
    elsewhere.blackHole();
    await postgres.start();
    await expect.poll(() => tenant.leases({ live: true }), patience).toMatchObject([{ name: roleOf(kept.url) }]);
    expect(await tenant.roles()).toEqual([roleOf(kept.url)]);
  });

  test("a lease whose server is gone can be written off, and reads as revoked only if the server confirms that", async () => {
    const tenant = await leasingTenant(node, postgres);
    await sweep(node, tenant);
    const [lost, kept] = await Promise.all([tenant.lease(), tenant.lease()]);
    const [name, server] = [roleOf(lost.url), `127.0.0.1:${postgres.port}`];
    const asked = { server, reason: "the instance was deleted" };
    const writeOff = (changes, client = tenant.client) => client.call("lease/write-off", { ...asked, ...changes });
    const exposure = () => tenant.client.call("audit/exposure", { grant: lost.grant.id });
    await fails(writeOff(), "txco_lease_conflict", "has failed");
    await postgres.stop();
    await tenant.call("delegate/revoke", { id: lost.grant.id });
    await expect.poll(() => tenant.leases({ name }), patience).toMatchObject([{ problem: expect.any(String) }]);
    await fails(writeOff({ server: "127.0.0.1:1" }), "txco_lease_not_found", "no lease is open");
    await fails(writeOff({ reason: " " }), "txco_lease_invalid_arg", "reason");
    const { token } = await tenant.client.call("token/create", { role: "auditor" });
    await fails(writeOff({}, node.clientFor({ tenant: tenant.name, token })), "txco_lease_forbidden");

    const done = await node.json(["lease", "write-off", server, "--reason", asked.reason, "--tenant", tenant.name]);
    expect(done).toEqual({ server, written_off: 1, left: 1 });
    expect(await tenant.events("LeaseWrittenOff")).toMatchObject([
      { actor: { kind: "admin" }, data: { ...asked, name, problem: expect.stringContaining(server) } },
    ]);
    const [listed] = await tenant.leases({ name });
    expect([listed.state, listed.revoked_at]).toEqual(["written_off", undefined]);
    expect(await tenant.leases({ live: true })).toMatchObject([{ name: roleOf(kept.url) }]);
    expect(await exposure()).toMatchObject({
      leases: [{ state: "written_off" }],
      rotate: [{ secret: "lease:db" }],
      warnings: [{ kind: "lease_not_revoked", message: expect.stringContaining("written off") }],
    });
    expect(JSON.stringify(await tenant.client.call("audit/findings", {}))).toContain("never confirmed as revoked");

    await postgres.start();
    await sweep(node, tenant);
    expect(await tenant.roles()).toEqual([roleOf(kept.url)]);
    expect(await exposure()).toMatchObject({ leases: [{ state: "revoked" }], rotate: [] });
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
