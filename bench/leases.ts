// PostgreSQL leases beside Vault's database engine. The two take turns on one server, with managers that have the same rights.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import pg from "pg";
import { atEnd } from "../test/support/clean-up.js";
import { type Postgres, sql, startPostgres } from "../test/support/postgres.js";
import { atLeast, atMost, type Figure, timed } from "./figures.js";
import { indexCaughtUp, startOurs } from "./ours.js";
import { hasVault, startVault } from "./vault.js";
import { median, medians, rounds } from "./wrk.js";

const count = Number(process.env.BENCH_LEASES ?? 1000);
const callers = 64;
/** PostgreSQL takes 100 connections, unless it is told otherwise. */
const connected = Math.min(count, 50);
const cuts = Math.min(count, 21);
const [stack, principal] = ["api", "service:api"];

/** One side of the comparison. */
interface Issuer {
  group: string;
  /** Makes the tokens that `issue` takes. `revokeAll` ends what they were given. */
  prepare(count: number): Promise<{ tokens: string[]; revokeAll(): Promise<unknown> }>;
  /** Answers a URL. */
  issue(token: string): Promise<string>;
  /** Waits for whatever an answer leaves to the background. */
  settle(): Promise<unknown>;
}

const each = <Item, Result>(items: Item[], work: (item: Item) => Promise<Result>) => pLimit(callers).map(items, work);

/** Answers the manager's URL. */
async function addGroup(postgres: Postgres, group: string) {
  const manager = `${group}_manager`;
  await sql(
    postgres.url("postgres"),
    `CREATE ROLE ${group}; CREATE ROLE ${manager} LOGIN CREATEROLE PASSWORD 'managing' IN ROLE pg_signal_backend;
     GRANT ${group} TO ${manager} WITH ADMIN OPTION`,
  );
  return `postgres://${manager}:managing@127.0.0.1:${postgres.port}/postgres`;
}

async function ourSide(postgres: Postgres): Promise<Issuer> {
  const node = await startOurs();
  const call = (op: string, params: object) => node.client.call(op, params, { stack });
  const files = {
    "SOURCES/db.yaml": "postgres:\n  manager: secret:MANAGER_URL\n  member_of: ours\npull: any\n",
    "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\n",
    "ACCESS.yaml": `principals:\n  ${principal}:\n    sandboxes: [app]\n`,
  };
  await node.client.call("stack/apply", { stacks: { [stack]: files } });
  await call("secret/set", { name: "MANAGER_URL", value_base64: btoa(await addGroup(postgres, "ours")) });
  let runs = 0;
  const mint = (terms: object) => call("delegate/mint", { principal, run: `run-${++runs}`, allow: ["app"], ...terms });
  return {
    group: "ours",
    async prepare(length) {
      const { id: parent } = await mint({ budget: 1_000_000, ttl: 3600 });
      const child = async () => node.client.handOver((await mint({ parent, budget: 1, ttl: 3000 })).id, { stack });
      const tokens = await each(Array.from({ length }), child);
      return { tokens, revokeAll: () => call("delegate/revoke", { id: parent }) };
    },
    issue: async (token) => String((await node.client.open(token, ["app"])).get("DATABASE_URL")),
    async settle() {
      while ((await call("lease/list", { live: true })).items.some(({ state }) => state !== "live")) await sleep(50);
      await indexCaughtUp(node);
    },
  };
}

async function vaultSide(postgres: Postgres): Promise<Issuer> {
  const { api, version } = await startVault();
  console.log(`The peer is Vault ${version}.`);
  const { username, password, host } = new URL(await addGroup(postgres, "theirs"));
  await api("sys/mounts/database", { type: "database" });
  await api("database/config/db", {
    plugin_name: "postgresql-database-plugin",
    connection_url: `postgres://{{username}}:{{password}}@${host}/postgres?sslmode=disable`,
    ...{ username, password, allowed_roles: "app", password_authentication: "scram-sha-256", max_open_connections: 8 },
  });
  await api("database/roles/app", {
    db_name: "db",
    creation_statements: `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}' IN ROLE theirs`,
    // Vault's own statements cut no connection.
    revocation_statements: `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{{name}}'; DROP ROLE "{{name}}"`,
  });
  await api("sys/policies/acl/app", { policy: 'path "database/creds/app" { capabilities = ["read"] }' });
  return {
    group: "theirs",
    async prepare(length) {
      const { auth } = await api("auth/token/create", { policies: ["app"], ttl: "1h" });
      const revokeAll = () => api("auth/token/revoke", { token: auth.client_token });
      return { tokens: Array(length).fill(auth.client_token), revokeAll };
    },
    async issue(token) {
      const { data } = await api("database/creds/app", undefined, token);
      return `postgres://${data.username}:${data.password}@${host}/postgres`;
    },
    settle: async () => {},
  };
}

async function connect(url: string) {
  const client = new pg.Client(url).on("error", () => {});
  const ended = new Promise((resolve) => client.once("end", resolve));
  await client.connect();
  atEnd(() => client.end());
  return { client, ended };
}

async function measure(side: Issuer, watcher: pg.Client, size: number) {
  const members = `SELECT count(*)::int FROM pg_auth_members JOIN pg_roles ON pg_roles.oid = member
    WHERE roleid = $1::regrole AND NOT rolcreaterole`;
  const roles = async () => (await watcher.query(members, [side.group])).rows[0].count;
  async function allGone() {
    while ((await roles()) > 0) await sleep(50);
    await side.settle();
  }

  const { tokens, revokeAll } = await side.prepare(size);
  let urls: string[] = [];
  const issueMs = await timed(async () => {
    urls = await each(tokens, side.issue);
    await side.settle();
  });
  if ((await roles()) !== size) throw new Error(`${side.group} has ${await roles()} roles, and not ${size}`);
  const connections = await each(urls.slice(-connected), connect);
  const endMs = await timed(() => Promise.all([revokeAll().then(allGone), ...connections.map(({ ended }) => ended)]));

  const cutMs: number[] = [];
  while (cutMs.length < Math.min(size, cuts)) {
    const one = await side.prepare(1);
    const { ended } = await connect(await side.issue(one.tokens[0]));
    const started = performance.now();
    const [cutAt] = await Promise.all([ended.then(() => performance.now()), one.revokeAll()]);
    cutMs.push(cutAt - started);
    await allGone();
  }
  return { rate: size / (issueMs / 1000), cutMs: median(cutMs), endSeconds: endMs / 1000 };
}

export async function leases(): Promise<Figure[]> {
  const postgres = await startPostgres();
  atEnd(() => postgres.destroy());
  const { client: watcher } = await connect(postgres.url("postgres"));
  console.log(`PostgreSQL is ${(await watcher.query("SHOW server_version")).rows[0].server_version}.`);
  const sides = [await ourSide(postgres), ...(hasVault ? [await vaultSide(postgres)] : [])];
  const runs = sides.map(() => []);
  for (const side of sides) await measure(side, watcher, 2);
  for (let round = 0; round < rounds; round++) {
    for (const [index, side] of sides.entries()) runs[index].push(await measure(side, watcher, count));
  }

  const [ours, theirs] = runs.map(medians);
  const ended = `${count.toLocaleString("en-US")} leases ended by one revoke are gone (s)`;
  return [
    {
      measure: `Credentials a second, ${callers} callers`,
      value: ours.rate,
      against: theirs?.rate,
      target: atLeast(1),
    },
    { measure: "From a revoke to a cut connection, the median (ms)", value: ours.cutMs, target: atMost(1000) },
    { measure: "  against Vault", value: ours.cutMs, against: theirs?.cutMs },
    { measure: ended, value: ours.endSeconds, target: atMost(30) },
    { measure: "  against Vault", value: ours.endSeconds, against: theirs?.endSeconds },
  ];
}
