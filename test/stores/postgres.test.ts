import { readFileSync } from "node:fs";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { lacksPostgres, type Postgres, sql, startPostgres, startPostgresProxy } from "../support/postgres.js";
import { blob, commit, eventually, everythingIn, failureOf, open, readAll, rowsOf, watching } from "./fixtures.js";

describe.skipIf(lacksPostgres())("PostgreSQL", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.destroy());

  async function behindProxy() {
    const url = await postgres.newDatabase();
    const proxy = await startPostgresProxy(url);
    onTestFinished(() => proxy.stop());
    return { url, proxy, store: await open(proxy.url) };
  }

  const rewrites = ["UPDATE events SET body = 'x'", "DELETE FROM events", "TRUNCATE events"];

  test("even the owner's updates and deletes of events are refused", async () => {
    const url = await postgres.newDatabase();
    await (await open(url)).append("default", commit(0));
    for (const rewrite of rewrites) await expect(sql(url, rewrite)).rejects.toThrow("append-only");
  });

  test("the role in the docs can use the store and cannot rewrite it", async () => {
    const owner = await postgres.newDatabase();
    const role = Object.assign(new URL(owner), { username: "txco", password: "p%40ss%2Fword" }).href;
    const other = await open(owner);
    const docs = readFileSync(new URL("../../docs/reference/stores.md", import.meta.url), "utf8");
    await sql(owner, `${/```sql\n(.*?)```/s.exec(docs)![1]} ALTER ROLE txco PASSWORD 'p@ss/word'`);

    const store = await open(role);
    const [kept, erased] = [blob(), blob()];
    expect(await store.append("default", commit(0, 2, { sealed: [erased] }))).toBe("appended");
    expect(await store.put("default", "keyrings", kept)).toBe(true);
    await store.erase("default", "sealed", erased.id);
    expect(await store.get("default", "sealed", erased.id)).toBeUndefined();
    await watching(store, other);
    await store.probe(10_000);
    for (const version of [1, 2]) expect(await store.writeSlot("default", "job", { ...kept, version })).toBe(true);

    for (const rewrite of [...rewrites, "DELETE FROM blobs", "DROP TRIGGER events_append_only ON events"]) {
      await expect(sql(role, rewrite)).rejects.toMatchObject({ code: "42501" });
    }
    await expect(sql(role, "UPDATE blobs SET bytes = 'x'")).rejects.toThrow("append-only");
  });

  test("a database with no slots opens under any role, and its owner's next start adds them for the others", async () => {
    const owner = await postgres.newDatabase();
    await (await open(owner)).append("default", commit(0));
    await sql(
      owner,
      `DROP TABLE txco_slots; CREATE ROLE serving LOGIN PASSWORD 'pw'; GRANT SELECT ON txco_schema TO serving;
       GRANT SELECT, INSERT ON events TO serving; GRANT SELECT, INSERT, UPDATE (bytes) ON blobs TO serving`,
    );
    const serving = await open(Object.assign(new URL(owner), { username: "serving", password: "pw" }).href);
    for (const store of [serving, await open(owner, { readOnly: true })]) {
      expect([await store.head("default"), await store.listSlots("default")]).toEqual([1, []]);
      expect(await store.readSlot("default", "job")).toBeUndefined();
    }
    const write = (version) => serving.writeSlot("default", "job", { version, bytes: blob(1000).bytes });
    expect((await failureOf(write(1))).message).toContain("Start txco once as the owner");
    await Promise.all([open(owner), open(owner)]);
    for (let version = 1; version <= 300; version++) expect(await write(version)).toBe(true);
    const size = "SELECT 1 FROM txco_slots WHERE pg_relation_size('txco_slots') <= 4 * 8192";
    expect(await sql(owner, size)).toHaveLength(1);
  });

  test("a newer schema, another program's table and another encoding are refused", async () => {
    const [newer, taken] = [await postgres.newDatabase(), await postgres.newDatabase()];
    await open(newer);
    await sql(newer, "UPDATE txco_schema SET version = 2");
    await sql(taken, "CREATE TABLE events (name text)");
    const latin = await postgres.newDatabase("ENCODING 'LATIN1' TEMPLATE template0");
    expect((await failureOf(openStore(newer))).message).toContain("schema version 2");
    expect((await failureOf(openStore(taken))).message).toContain('"events" already exists');
    expect((await failureOf(openStore(latin))).message).toContain("UTF8");
  });

  test("no password is in the description or in a failure", async () => {
    const url = await postgres.newDatabase();
    const asOption = `${url.replace(`:${postgres.password}`, "")}?password=${postgres.password}`;
    const wrong = await failureOf(openStore(url.replace("@", "-wrong@")));
    expect(wrong.message).toContain("password authentication failed");
    expect(everythingIn([wrong, await open(url), await open(asOption)])).not.toContain(postgres.password);
  });

  test("a commit whose reply is cut is unknown, and is there once after it is sent again", async () => {
    const { proxy, store } = await behindProxy();
    const lost = commit(0, 3, { sealed: [blob()] });
    const cut = proxy.cutAfterCommit();
    expect((await failureOf(store.append("default", lost))).outcome).toBe("unknown");
    await cut;
    expect(await store.append("default", lost)).toBe("conflict");
    expect(await readAll(store)).toEqual(rowsOf(lost));
  });

  test("calls into a black hole end, and the first call after it succeeds", async () => {
    const { url, proxy, store } = await behindProxy();
    const { hears } = await watching(store, await open(url), "watched");
    await Promise.all([1, 2, 3, 4].map(() => store.head("default")));
    proxy.blackHole();
    const [append] = await Promise.all(
      [store.append("default", commit(0)), store.head("default"), openStore(proxy.url)].map(failureOf),
    );
    expect(append.outcome).toBe("unknown");
    proxy.heal();
    expect(await store.append("default", commit(0))).toBe("appended");
    await hears();
  });

  test("an append that waits on a lock is rejected, and does not land later", async () => {
    const url = await postgres.newDatabase();
    const store = await open(url);
    const holder = new pg.Client(url);
    await holder.connect();
    await holder.query("BEGIN; LOCK events");
    const error = await failureOf(store.append("default", commit(0)));
    await holder.end();
    expect(error).toMatchObject({ outcome: "rejected", message: expect.stringContaining("statement timeout") });
    expect(await store.head("default")).toBe(0);
  });

  test("commits outlive a crash whatever the database's default, and calls and watches come back", async () => {
    const url = await postgres.newDatabase();
    await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
    const [store, other] = [await open(url), await open(url)];
    const { hears } = await watching(store, other, "watched");
    const before = commit(0, 2);
    await store.append("default", before);
    await postgres.stop("crash");
    expect(everythingIn(await failureOf(store.append("default", commit(2))))).not.toContain(postgres.password);
    await postgres.start();
    expect(await eventually(() => readAll(store))).toEqual(rowsOf(before));
    await postgres.restart();
    expect(await eventually(() => store.append("default", commit(2)))).toBe("appended");
    await hears();
  });
});
