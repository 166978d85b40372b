import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { open as present, secretValue, servingNode, times } from "../fleet/support.js";
import { lacksPgBouncer, startPgBouncer } from "../support/pgbouncer.js";
import { lacksPostgres, type Postgres, sql, startPostgres } from "../support/postgres.js";
import { blob, commit, failureOf, open, watching } from "./fixtures.js";

describe.skipIf(lacksPostgres() || lacksPgBouncer())("behind PgBouncer", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.destroy());

  async function pooled(settings) {
    const pooler = await startPgBouncer(postgres, settings);
    onTestFinished(pooler.stop);
    const direct = await postgres.newDatabase();
    return { direct, url: pooler.through(direct) };
  }

  test("a store leaves nothing in the session that it shares with other clients", async () => {
    const { url } = await pooled({ pool_mode: "transaction", default_pool_size: 1 });
    const session = () =>
      sql(
        `${url}?application_name=other`,
        `SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'
         UNION ALL SELECT name, statement FROM pg_prepared_statements
         UNION ALL SELECT 'listening', pg_listening_channels() UNION ALL SELECT 'pid', pg_backend_pid()::text`,
      );
    const before = await session();
    const store = await open(url);
    await watching(store, await open(url));
    await store.put("default", "sealed", blob());
    await store.probe(10_000);
    await (await open(url, { readOnly: true })).head("default");
    expect(await session()).toEqual(before);
  });

  test.each(["session", "transaction"])("in %s mode, pooled and direct nodes hear each other", async (pool_mode) => {
    const { url, direct } = await pooled({ pool_mode });
    const [behind, beside] = [await open(url), await open(direct)];
    await watching(behind, beside, "one");
    await watching(beside, behind, "other");
  });

  test("a commit is durable whatever the database's default", async () => {
    const { url, direct } = await pooled({ pool_mode: "transaction" });
    await sql(direct, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
    const store = await open(url);
    await sql(direct, "ALTER TABLE events ADD synchronous text DEFAULT current_setting('synchronous_commit')");
    await store.append("default", commit(0));
    expect(await sql(direct, "SELECT synchronous FROM events")).toEqual([{ synchronous: "on" }]);
  });

  test("statement mode is refused at the start, with the cure", async () => {
    const { url } = await pooled({ pool_mode: "statement" });
    expect((await failureOf(openStore(url))).message).toMatch(/Set its pool_mode to transaction or session\.$/);
  });

  test("a node releases secrets in transaction mode", async () => {
    const { url } = await pooled({ pool_mode: "transaction", default_pool_size: 3, server_round_robin: 1 });
    const { node, token } = await servingNode({ store: url });
    const answers = await times(40, () => present(node, token));
    expect(answers.map(({ value }) => value)).toEqual(Array(40).fill(secretValue));
    await node.stop();
  });
});
