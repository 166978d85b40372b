import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { lacksPostgres, sql } from "../support/postgres.js";
import { fails, patience, times, typesOf } from "../support/tenant.js";
import { connect, leasingTenant, principal, roleOf, sourceFile, stack, startDatabase } from "./leasing.js";

describe.skipIf(lacksPostgres())("issuing a PostgreSQL lease", () => {
  let node;
  let postgres;
  beforeAll(async () => {
    [node, postgres] = await Promise.all([startNode(), startDatabase()]);
    await postgres.configure("log_statement", "all");
  });

  test("the intent comes before the role, and the hand-over before the value", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, url } = await tenant.lease();
    const events = await tenant.events();
    const { rid } = events.find(({ type }) => type === "SandboxOpened");
    const own = events.filter((event) => event.rid === rid);
    expect(typesOf(own)).toEqual(["LeaseRequested", "LeaseIssued", "RequestDecided", "BudgetCharged", "SandboxOpened"]);
    const { lease } = own[0].data;
    expect(own[0].data).toMatchObject({
      name: roleOf(url),
      server: `127.0.0.1:${postgres.port}`,
      manager: { scope: "stack:api", name: "MANAGER_URL", version: 1 },
    });
    expect(own[4].data).toMatchObject({ released: [], leases: [{ sandbox: "app", source: "db", lease }] });
    expect(await tenant.leases({ name: roleOf(url) })).toMatchObject([{ id: lease, state: "live", run: grant.run }]);

    const [role] = await tenant.asSuperuser(`SELECT rolcreaterole, rolcreatedb, rolvaliduntil,
      ARRAY(SELECT roleid::regrole::text FROM pg_auth_members WHERE member = r.oid) AS groups
      FROM pg_roles r WHERE rolname = '${roleOf(url)}'`);
    const rolvaliduntil = new Date(own[1].data.expires_at);
    expect(role).toEqual({ rolcreaterole: false, rolcreatedb: false, rolvaliduntil, groups: [tenant.group] });
    expect(own[1].data.expires_at.slice(0, 19)).toBe(grant.expires_at.slice(0, 19));
    expect(await sql(url, "SELECT current_user")).toEqual([{ current_user: tenant.group }]);
  });

  test("no password is in the ledger, the data folder or the database's log", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { url } = await tenant.lease();
    const scanner = new LeakScanner();
    scanner.watch("the lease's password", new URL(url).password);
    await expect.poll(postgres.log, patience).toContain(`CREATE ROLE "${roleOf(url)}"`);
    expect(scanner.findIn("the log", postgres.log())).toEqual([]);
    scanner.watch("the manager's password", new URL(tenant.managerUrl).password);
    expect([...scanner.findInFolder(node.data), ...scanner.findIn("the list", await tenant.leases())]).toEqual([]);
  });

  test("a grant has one role through any number of openings, and each is charged", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, token } = await tenant.mint();
    const urls = new Set([...(await Promise.all(times(12, () => tenant.open(token)))), await tenant.open(token)]);
    expect([...urls].map(roleOf)).toEqual(await tenant.roles());
    expect(urls.size).toBe(1);
    expect((await tenant.call("delegate/get", { id: grant.id })).spent).toEqual({ calls: 13 });
  });

  test("tenants that share a server each get a role of their own group, all at once", async () => {
    const tenants = await Promise.all(times(4, () => leasingTenant(node, postgres)));
    const leases = await Promise.all(tenants.map((tenant) => tenant.lease()));
    const actingAs = await Promise.all(leases.map(({ url }) => sql(url, "SELECT current_user")));
    expect(actingAs).toEqual(tenants.map(({ group }) => [{ current_user: group }]));
  });

  test("100 runs that start at once each get a role, and one revoke ends them all", async () => {
    const tenant = await leasingTenant(node, postgres);
    const leased = await Promise.all(times(100, () => tenant.lease()));
    expect(await tenant.roles()).toEqual(leased.map(({ url }) => roleOf(url)).sort());
    await tenant.client.call("delegate/contain", { principal });
    await tenant.allRevoked();
  });

  test("nothing is made for an opening that is refused, whichever of its requests is", async () => {
    const rules = {
      _grant: {
        "1/no.txcl": 'WHEN @grant.source.kind == "postgres" && @grant.run == "ruled"\nEMIT @grant.res.allow = false',
      },
    };
    const tenant = await leasingTenant(node, postgres, { pull: "", stacks: rules });
    const refusal = async (params) => {
      await fails(tenant.lease(params), "refused");
      return (await tenant.events("SandboxRefused")).at(-1).data.reason;
    };
    expect(await refusal({ node_class: "reviewed" })).toBe("pull");
    const [{ rid }] = await tenant.events("SandboxRefused");
    expect((await tenant.client.call("audit/explain", { rid })).items[0].summary).toContain('source db was "none"');

    const source = (pull) => sourceFile({ group: tenant.group, pull });
    await tenant.apply({ "SOURCES/db.yaml": source("reviewed") });
    expect(await refusal()).toBe("pull");
    expect(await refusal({ node_class: "reviewed", run: "ruled" })).toBe("rule");
    await tenant.apply({
      "SOURCES/db.yaml": source("any"),
      "SOURCES/other.yaml": source("any"),
      "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\n  OTHER: lease:other\n",
    });
    expect(await refusal({ budget: 1 })).toBe("budget");
    expect([await tenant.events("LeaseRequested"), await tenant.roles()]).toEqual([[], []]);

    await tenant.lease({ budget: 2 });
    expect(await tenant.roles()).toHaveLength(2);
    expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
  });

  test("nothing is made for an opening that is held, until it is approved", async () => {
    const tenant = await leasingTenant(node, postgres);
    await tenant.client.call("person/add", { handle: "ana" });
    const { token: vote } = await tenant.client.call("token/create", { role: "person", person: "ana" });
    const holding = {
      "_sys/tenant": {
        "TENANT.yaml": "approvals:\n  production:\n    by: [{ person: ana }]\n    personal_credentials: true\n",
      },
      _grant: { "1/hold.txcl": 'WHEN @grant.kind == "lease" EMIT @grant.res.approval = "production"' },
    };
    await tenant.apply({}, holding);
    const { token } = await tenant.mint();
    await expect(tenant.open(token)).rejects.toThrow();
    expect([await tenant.events("LeaseRequested"), await tenant.roles()]).toEqual([[], []]);
    const [{ data }] = await tenant.events("ApprovalRequested");
    await node.clientFor({ tenant: tenant.name, token: vote }).call("approval/approve", { id: data.approval });
    expect([roleOf(await tenant.open(token))]).toEqual(await tenant.roles());
  });

  test("a lease takes a standing grant, and a child takes only what its parent names", async () => {
    const files = { "SANDBOXES/plain.yaml": "values:\n  A: b\n" };
    const tenant = await leasingTenant(node, postgres, { files });
    await tenant.call("principal/create", { principal: "service:other" });
    const other = { principal: "service:other" };
    await fails(tenant.mint(other), "txco_delegate_exceeds_standing", "--lease db");
    await node.json([
      "grant",
      "put",
      "--tenant",
      tenant.name,
      "--stack",
      stack,
      "--principal",
      other.principal,
      "--lease",
      "db",
    ]);
    const parent = await tenant.lease(other);
    const child = await tenant.lease({ parent: parent.grant.id, budget: 1 });
    expect(roleOf(child.url)).not.toBe(roleOf(parent.url));
    const { grant } = await tenant.mint({ allow: ["plain"] });
    await fails(tenant.mint({ parent: grant.id, budget: 1 }), "txco_delegate_exceeds_parent", "lease:db");
  });

  test("the names of a group and a run stay names in SQL", async () => {
    const tenant = await leasingTenant(node, postgres, { group: `Order's "rw"; DROP ROLE x; --\\ é` });
    const { grant, url } = await tenant.lease({ run: "a--b/c:d@e" });
    expect(await sql(url, "SELECT current_user")).toEqual([{ current_user: tenant.group }]);
    await sql(url, "SET ROLE NONE; CREATE TABLE oddly_owned ()");
    await tenant.call("delegate/close", { id: grant.id });
    await tenant.allRevoked();
  });

  test("a manager with too few rights is named with the statements that cure it, and nothing is left", async () => {
    const tenant = await leasingTenant(node, postgres, { rights: false });
    const { grant, token } = await tenant.mint();
    const { message } = await fails(
      tenant.open(token),
      "unavailable",
      `the manager ${tenant.manager} has too few rights`,
    );
    expect(await tenant.leases()).toMatchObject([{ state: "revoked", ended: "failed" }]);
    expect((await tenant.call("delegate/get", { id: grant.id })).spent).toEqual({ calls: 0 });
    await tenant.asSuperuser(message.split("with: ")[1]);
    expect([roleOf(await tenant.open(token))]).toEqual(await tenant.roles());
  });

  test("each mistake in a source's set-up is named, and repeats do not fill the ledger", async () => {
    const tenant = await leasingTenant(node, postgres);
    const cause = async (text) => fails(tenant.lease(), "unavailable", text);
    await tenant.asSuperuser(`ALTER ROLE ${tenant.group} LOGIN`);
    await cause("could keep access after its lease");
    // Work could become that role, and set its password.
    await tenant.asSuperuser(`ALTER ROLE ${tenant.group} NOLOGIN; CREATE ROLE app_owner LOGIN ROLE ${tenant.group}`);
    await cause("since app_owner can log in");
    await tenant.apply({ "SOURCES/db.yaml": sourceFile({ group: "pg_execute_server_program" }) });
    await cause("since pg_execute_server_program can");
    await tenant.apply({ "SOURCES/db.yaml": sourceFile({ group: "nobody" }) });
    await cause("CREATE ROLE nobody NOLOGIN");
    await tenant.setManager(`${tenant.managerUrl}?host=/tmp`);
    await cause("MANAGER_URL must not have the option host");
    await tenant.setManager(tenant.managerUrl.replace("-password", "-wrong"));
    await cause("password authentication failed");

    const { token } = await tenant.mint();
    const before = (await tenant.events("LeaseRequested")).length;
    for (let repeat = 0; repeat < 9; repeat++) await fails(tenant.open(token), "unavailable", "authentication failed");
    expect((await tenant.events("LeaseRequested")).length - before).toBeLessThan(9);
    await tenant.call("secret/revoke", { name: "MANAGER_URL" });
    await cause("txco secrets set MANAGER_URL --stack api");
    await tenant.allRevoked();
  });

  test("when one of an opening's leases cannot be made, the other is destroyed", async () => {
    const files = {
      "SOURCES/broken.yaml": sourceFile({ group: "nobody" }),
      "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\n  OTHER: lease:broken\n",
    };
    const tenant = await leasingTenant(node, postgres, { files });
    await fails(tenant.lease(), "unavailable", "the lease broken could not be made");
    await tenant.allRevoked();
    expect((await tenant.leases()).map(({ ended }) => ended).sort()).toEqual(["failed", "unused"]);
  });

  test("what an operator chose reaches no internal address, by the files or by the manager's value", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { token } = await tenant.client.call("token/create", { role: "operator" });
    const operator = tenant.on({ clientFor: (options) => node.clientFor({ ...options, token }) });
    for (const host of ["127.0.0.1", "localhost"]) {
      await operator.setManager(tenant.managerUrl.replace("127.0.0.1", host));
      await fails(tenant.lease(), "unavailable", "--allow-egress");
    }
    await tenant.setManager(tenant.managerUrl);
    await tenant.lease();
    await operator.apply({ "README.md": "edited" });
    await fails(tenant.lease(), "unavailable", "--allow-egress");
  });

  test("txco run masks the URL and the password alone, and its exit ends the role", async () => {
    const files = { "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\nfiles:\n  $URL_FILE: lease:db\n" };
    const tenant = await leasingTenant(node, postgres, { files });
    const program = `const url = process.env.DATABASE_URL;
      console.log(url, new URL(url).password, require("fs").readFileSync(process.env.URL_FILE, "utf8") === url)`;
    const where = ["--tenant", tenant.name, "--stack", stack];
    const ran = await node.cli([
      "run",
      ...where,
      "--principal",
      principal,
      "--sandbox",
      "app",
      "--",
      "node",
      "-e",
      program,
    ]);
    expect(ran).toMatchObject({ code: 0, stdout: "[REDACTED] [REDACTED] true\n" });
    await tenant.allRevoked();
    expect((await node.cli(["lease", "list", ...where])).stdout).toMatch(/^txco_\w+ +revoked +api\/db +service:api/m);
  });

  test("a secret that becomes a manager is refused to a grant that named it before", async () => {
    const stacks = { web: { "SANDBOXES/db.yaml": "env:\n  URL: secret:SHARED_URL\n" } };
    const tenant = await leasingTenant(node, postgres, { stacks });
    const [web, holder] = [{ stack: "web" }, { principal: "service:web" }];
    await tenant.client.call("secret/generate", { name: "SHARED_URL" });
    await tenant.client.call("secret/policy", { name: "SHARED_URL", pull: "any" });
    await tenant.client.call("principal/create", holder, web);
    await tenant.client.call("grant/put", { ...holder, kind: "secret", name: "SHARED_URL" }, web);
    const { id } = await tenant.client.call("delegate/mint", { ...holder, run: "early", allow: ["db"] }, web);

    const managed = { "SOURCES/db.yaml": sourceFile({ group: tenant.group, manager: "SHARED_URL" }) };
    await fails(
      tenant.apply(managed),
      "txco_stack_invalid_arg",
      "web/SANDBOXES/db.yaml:2:3: error: SHARED_URL is the manager",
    );
    await tenant.apply(managed, { web: { "README.md": "" }, _grant: { "1/yes.txcl": "EMIT @grant.res.allow = true" } });
    const { rid } = await fails(tenant.client.open(await tenant.client.handOver(id, web), ["db"]), "refused");
    expect((await tenant.events("SandboxRefused"))[0].data.reason).toBe("manager_secret");
    expect((await tenant.client.call("audit/explain", { rid })).items[0].summary).toContain("manager of a source");
    expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0 });
  });

  test("a connection that is open when its grant is revoked is cut", async () => {
    const tenant = await leasingTenant(node, postgres);
    const { grant, url } = await tenant.lease();
    const connection = await connect(url);
    await tenant.call("delegate/revoke", { id: grant.id });
    await connection.ended;
    await tenant.allRevoked();
    const { items } = await tenant.client.call("audit/trace", { run: grant.run });
    expect(JSON.stringify(items)).toContain(
      "was destroyed at its source, and its connections were cut, using MANAGER_URL v1",
    );
  });
});
