import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { lacksPostgres, sql } from "../support/postgres.js";
import { fails, patience } from "../support/tenant.js";
import { connect, leasingTenant, principal, roleOf, sourceFile, stack, startDatabase, sweep } from "./leasing.js";

describe.skipIf(lacksPostgres())("ending a PostgreSQL lease", () => {
  let node;
  let postgres;
  let ahead = 0;
  beforeAll(async () => {
    [node, postgres] = await Promise.all([startNode({ clock: () => Date.now() + ahead }), startDatabase()]);
  });

  const endings = {
    "it is closed": (tenant, { id }) => tenant.call("delegate/close", { id }),
    "its run is minted again": (tenant, { run }) => tenant.mint({ run }),
    "its parent is revoked": (tenant, { parent }) => tenant.call("delegate/revoke", { id: parent }),
    "it expires": () => {
      ahead += 61_000;
    },
    "it is revoked in a suspended tenant": async (tenant, { id }) => {
      await node.client.call("tenant/suspend", { name: tenant.name });
      await tenant.call("delegate/revoke", { id });
    },
    "its source is removed, and it is closed": async (tenant, { id }) => {
      await tenant.apply({ "SOURCES/db.yaml": undefined, "SANDBOXES/app.yaml": "values:\n  A: b\n" });
      expect(await tenant.roles()).toHaveLength(1);
      await tenant.call("delegate/close", { id });
    },
    "its manager's password is rotated, and it is closed": async (tenant, { id }) => {
      await tenant.asSuperuser(`ALTER ROLE ${tenant.manager} PASSWORD '${tenant.manager}-second'`);
      await tenant.asSuperuser(
        `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '${tenant.manager}'`,
      );
      await tenant.call("delegate/close", { id });
      await expect.poll(async () => (await tenant.leases())[0].problem, patience).toContain("authentication failed");
      await tenant.setManager(tenant.managerUrl.replace("-password", "-second"));
    },
  };
  test.each(Object.keys(endings))("the connection is cut and the role dropped when %s", async (ending) => {
    const tenant = await leasingTenant(node, postgres);
    const parent = (await tenant.mint()).grant.id;
    const { grant, url } = await tenant.lease({ parent, budget: 5, ttl: 60 });
    const connection = await connect(url);
    await endings[ending](tenant, grant);
    await connection.ended;
    await tenant.allRevoked();
    await expect(sql(url, "SELECT")).rejects.toThrow("authentication failed");
  });

  test("the leases of a revoked credential end with it", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { id, token } = await tenant.client.call("token/create", {
      role: "runner",
      stack,
      principal,
      allow: ["app"],
    });
    await tenant.on({ clientFor: (options) => node.clientFor({ ...options, token }) }).lease();
    await tenant.client.call("token/revoke", { id });
    await tenant.allRevoked();
  });

  test("revoking the manager ends its leases, and its value is erased only after them", async () => {
    const tenant = await leasingTenant(node, postgres);
    await tenant.lease();
    await tenant.call("secret/revoke", { name: "MANAGER_URL" });
    await tenant.allRevoked();
    const [[stored], [issued], [revoked]] = await Promise.all(
      ["SecretVersionStored", "LeaseIssued", "LeaseRevoked"].map(tenant.events),
    );
    const erased = async () =>
      (await tenant.events("SealedValuesErased")).flatMap(({ position, data }) =>
        position > revoked.position ? data.values : [],
      );
    await expect.poll(erased, patience).toEqual(expect.arrayContaining([stored.data.value.id, issued.data.value.id]));
    expect(await tenant.leases()).toMatchObject([{ ended: "manager_revoked" }]);
  });

  test("a role follows its grant's renewals, with its expiry and its connection, and no other mint", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, url } = await tenant.lease({ ttl: 600 });
    const connection = await connect(url);
    let renewed = grant;
    for (const _twice of [1, 2]) {
      ahead += 100_000;
      renewed = await tenant.call("delegate/renew", { id: renewed.id });
    }
    await expect
      .poll(tenant.leases, patience)
      .toMatchObject([{ state: "live", grant: renewed.id, expires_at: renewed.expires_at }]);
    const [{ rolvaliduntil }] = await connection.query(
      "SELECT rolvaliduntil FROM pg_roles WHERE rolname = session_user",
    );
    expect(rolvaliduntil.toISOString().slice(0, 19)).toBe(renewed.expires_at.slice(0, 19));
    expect(await tenant.open(await tenant.client.handOver(renewed.id, { stack }))).toBe(url);

    const next = await tenant.lease({ run: grant.run });
    await connection.ended;
    await expect.poll(tenant.roles, patience).toEqual([roleOf(next.url)]);
    await tenant.apply({ "SANDBOXES/app.yaml": "values:\n  A: b\n" });
    await tenant.call("delegate/renew", { id: next.grant.id });
    await tenant.allRevoked();
    expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0 });
  });

  test("what a role made stays with its group, in every database, even after an edit of the source", async () => {
    const tenant = await leasingTenant(node, postgres);
    await tenant.asSuperuser('CREATE DATABASE "other one"');
    await tenant.asSuperuser(`GRANT ALL ON SCHEMA public TO ${tenant.group}`, "other%20one");
    const { grant, url } = await tenant.lease();
    const make = `CREATE TABLE by_group (); SET ROLE NONE; CREATE TABLE by_role AS SELECT 7 AS n;
      GRANT SELECT ON by_group TO SESSION_USER; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC`;
    for (const database of ["postgres", "other%20one"]) await sql(url.replace(/postgres$/, database), make);
    await tenant.apply({ "SOURCES/db.yaml": sourceFile({ group: "another" }) });
    await tenant.call("delegate/close", { id: grant.id });
    await tenant.allRevoked();
    for (const database of ["postgres", "other%20one"]) {
      const owners = "SELECT tableowner, n FROM pg_tables, by_role WHERE tablename IN ('by_group', 'by_role')";
      const kept = { tableowner: tenant.group, n: 7 };
      expect(await tenant.asSuperuser(owners, database)).toEqual([kept, kept]);
    }
  });

  test("a session that is in the middle of changing its own password is cut too", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, url } = await tenant.lease();
    const connection = await connect(url);
    await connection.query("SET ROLE NONE; BEGIN; ALTER ROLE SESSION_USER PASSWORD 'mine'");
    await tenant.call("delegate/close", { id: grant.id });
    await connection.ended;
    await tenant.allRevoked();
  });

  test("a role that was dropped by hand is not called revoked while its session lives", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, url } = await tenant.lease();
    const connection = await connect(url);
    await tenant.asSuperuser(`DROP ROLE ${roleOf(url)}`);
    await tenant.call("delegate/close", { id: grant.id });
    const cure = `GRANT pg_signal_backend TO "${tenant.manager}";`;
    await expect
      .poll(tenant.leases, patience)
      .toMatchObject([{ state: "revoking", problem: expect.stringContaining(cure) }]);
    await tenant.asSuperuser(cure);
    await connection.ended;
    await tenant.allRevoked();
  });

  test("a role that cannot be dropped yet is locked out, and holds up no other", async () => {
    const tenant = await leasingTenant(node, postgres);
    const [stuck] = await Promise.all([tenant.lease(), tenant.lease(), tenant.lease()]);
    await sql(stuck.url, "SET ROLE NONE; CREATE TABLE busy ()");
    const reader = await connect(postgres.url("postgres"));
    await reader.query("BEGIN; LOCK busy");
    await tenant.client.call("delegate/contain", { principal });
    await expect
      .poll(() => tenant.leases({ live: true }), patience)
      .toMatchObject([{ name: roleOf(stuck.url), state: "revoking" }]);
    await expect(sql(stuck.url, "SELECT")).rejects.toThrow("not permitted to log in");
    await reader.query("COMMIT");
    await tenant.allRevoked();
  });

  test("a sweep drops this ledger's strays, and no live lease or anybody else's role", async () => {
    const [tenant, other] = [await leasingTenant(node, postgres), await leasingTenant(node, postgres)];
    await sweep(node, tenant);
    const [live, ended, foreign] = await Promise.all([tenant.lease(), tenant.lease(), other.lease()]);
    const [name, lookalike] = [roleOf(ended.url), `${roleOf(ended.url)}_mine`];
    const [{ comment }] = await tenant.asSuperuser(
      `SELECT shobj_description('${name}'::regrole, 'pg_authid') AS comment`,
    );
    await tenant.call("delegate/close", { id: ended.grant.id });
    await expect.poll(() => tenant.leases({ name }), patience).toMatchObject([{ state: "revoked" }]);
    // As the database's own backup would bring it back.
    await sql(
      tenant.managerUrl,
      `CREATE ROLE ${name} LOGIN; COMMENT ON ROLE ${name} IS '${comment}'; CREATE ROLE ${lookalike}`,
    );

    await sweep(node, tenant);
    expect([await tenant.roles(), await other.roles()]).toEqual([[roleOf(live.url)], [roleOf(foreign.url)]]);
    expect(await tenant.asSuperuser(`SELECT FROM pg_roles WHERE rolname = '${lookalike}'`)).toHaveLength(1);
    expect((await tenant.events("SourceSwept")).flatMap(({ data }) => data.strays)).toEqual([name]);
  });

  test("a stack's credential lists only its own leases", async () => {
    const tenant = await leasingTenant(node, postgres);
    await tenant.lease();
    const as = async (terms) =>
      node.clientFor({ tenant: tenant.name, token: (await tenant.client.call("token/create", terms)).token });
    expect(await (await as({ role: "stack", stack: "web" })).call("lease/list", {})).toMatchObject({ count: 0 });
    expect(await (await as({ role: "auditor" })).call("lease/list", {})).toMatchObject({ count: 1 });
    const runner = await as({ role: "runner", stack, principal, allow: ["app"] });
    await fails(runner.call("lease/list", {}), "txco_lease_forbidden");
  });
});
