import pg from "pg";
import { expect } from "vitest";
import { atEnd } from "../support/clean-up.js";
import { sql, startPostgres } from "../support/postgres.js";
import { patience } from "../support/tenant.js";

export const stack = "api";
export const principal = "service:api";

/** A throw-away PostgreSQL that asks for passwords, and is gone when the test file ends. */
export async function startDatabase() {
  const postgres = await startPostgres();
  atEnd(() => postgres.destroy());
  return postgres;
}

export function sourceFile({ manager = "MANAGER_URL", group, pull = "any" }) {
  return `postgres:\n  manager: secret:${manager}\n  member_of: ${JSON.stringify(group)}\n${pull ? `pull: ${pull}\n` : ""}`;
}

/** An open connection. `ended` resolves once the server has cut it. */
export async function connect(url) {
  const client = new pg.Client(url).on("error", () => {});
  const ended = new Promise((resolve) => client.once("end", resolve));
  await client.connect();
  atEnd(() => client.end());
  return { query: async (text) => (await client.query(text)).rows, ended };
}

export const roleOf = (url) => new URL(url).username;

let tenants = 0;

/**
 * A new tenant whose stack `api` has the source `db` and the sandbox `app`, which puts a lease in DATABASE_URL. It has a
 * group and a manager of its own. The manager is no superuser, and has only the rights that the guide asks for.
 */
export async function leasingTenant(node, postgres, { port = postgres.port, files, stacks, ...source } = {}) {
  const name = `leasing-${++tenants}`;
  const { group = `group_${tenants}`, rights = true } = source;
  const manager = `manager_${tenants}`;
  const managerUrl = `postgres://${manager}:${manager}-password@127.0.0.1:${port}/postgres`;
  const asSuperuser = (text, database = "postgres") => sql(postgres.url(database), text);
  const quoted = pg.escapeIdentifier(group);
  // Every tenant's GRANT rewrites one catalog row, and PostgreSQL fails the second of two at once instead of making it wait.
  await asSuperuser(`SELECT pg_advisory_xact_lock(0, 0);
    CREATE ROLE ${quoted}; GRANT ALL ON SCHEMA public TO ${quoted};
    CREATE ROLE ${manager} LOGIN PASSWORD '${manager}-password' ${rights ? "CREATEROLE" : ""}`);
  const [{ narrow }] = await asSuperuser("SELECT current_setting('server_version_num')::int >= 160000 AS narrow");
  if (rights && narrow) await asSuperuser(`GRANT ${quoted} TO ${manager} WITH ADMIN TRUE, INHERIT FALSE, SET FALSE`);

  await node.client.call("tenant/create", { name });
  const standard = {
    "SOURCES/db.yaml": sourceFile({ ...source, group }),
    "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\n",
    "ACCESS.yaml": `principals:\n  ${principal}:\n    sandboxes: [app]\n`,
    ...files,
  };
  const roles = async () =>
    (await asSuperuser(`SELECT rolname FROM pg_roles WHERE shobj_description(oid, 'pg_authid') LIKE '%"${name}"%'`))
      .map(({ rolname }) => rolname)
      .sort();
  let runs = 0;

  /** The tenant through one node. */
  function on(via) {
    const client = via.clientFor({ tenant: name });
    const call = (op, params = {}) => client.call(op, params, { stack });
    const open = async (token) => (await client.open(token, ["app"])).get("DATABASE_URL").toString();
    const leases = async (params = {}) => (await call("lease/list", params)).items;
    async function mint(params) {
      const grant = await call("delegate/mint", { principal, run: `run-${++runs}`, allow: ["app"], ...params });
      return { grant, token: await client.handOver(grant.id, { stack }) };
    }
    return {
      ...{ name, group, manager, managerUrl, files: standard, asSuperuser, roles, on },
      ...{ client, call, mint, open, leases },
      /** Applies the standard files with these changes. An undefined file is left out. */
      apply: (changes, others) =>
        client.call("stack/apply", { stacks: { [stack]: { ...standard, ...changes }, ...others } }),
      setManager: (url) =>
        call("secret/set", { name: "MANAGER_URL", value_base64: Buffer.from(url).toString("base64") }),
      events: async (type) => (await via.events(name)).filter((event) => (type ?? event.type) === event.type),
      /** Mints and opens, and answers the grant, its token and the lease's URL. */
      async lease(params) {
        const minted = await mint(params);
        return { ...minted, url: await open(minted.token) };
      },
      /** Waits until the ledger says that every lease is revoked, and checks that the database agrees. */
      async allRevoked() {
        await expect.poll(() => leases({ live: true }), patience).toEqual([]);
        expect(await roles()).toEqual([]);
      },
    };
  }

  const tenant = on(node);
  await tenant.apply({}, stacks);
  await tenant.setManager(managerUrl);
  return tenant;
}

/**
 * Runs one sweep of a tenant on a node that `startNode` started. The node sweeps a new tenant by itself, at no fixed
 * time, and two sweeps at once race. A call before the first lease takes that sweep's place.
 */
export async function sweep(node, tenant) {
  const reactor = node.features.reactors.find(({ name }) => name === "lease_sweep");
  await reactor.work(await node.chassis.tenants.get(tenant.name));
}
