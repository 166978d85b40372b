import { describe, expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { lacksPostgres, sql, startPostgres, startPostgresProxy, startReplicatedPostgres } from "../support/postgres.js";
import { commit, eventually, failureOf, open, readAll, rowsOf, watching } from "./fixtures.js";

async function replicated() {
  const pair = await startReplicatedPostgres();
  onTestFinished(pair.destroy);
  return pair;
}

describe.skipIf(lacksPostgres())("PostgreSQL in a failover", () => {
  test("a standby is refused until it is promoted, and then has every commit", async () => {
    const { primary, standby } = await replicated();
    const proxy = await startPostgresProxy(primary.url("postgres"));
    onTestFinished(() => proxy.stop());
    const store = await open(proxy.url);
    const commits = [commit(0, 2), commit(2)];
    await store.append("default", commits[0]);
    const refusal = await failureOf(openStore(standby.url("postgres")));
    expect(refusal.message).toMatch(/is a standby.*Use the primary\.$/);

    await primary.stop("crash");
    proxy.redirect(standby.port);
    await eventually(async () => expect((await failureOf(store.head("default"))).message).toContain("is a standby"));
    await standby.promote();
    expect(await store.append("default", commits[1])).toBe("appended");
    expect(await readAll(store)).toEqual(rowsOf(...commits));
    await watching(store, await open(standby.url("postgres")));
  });

  test("while the synchronous standby is down, nothing is reported durable and probes do not pile up", async () => {
    const { primary, standby } = await replicated();
    const url = primary.url("postgres");
    const [store, other] = [await open(url), await open(url)];
    await standby.stop();
    const waiting = commit(0);
    expect((await failureOf(store.append("default", waiting))).outcome).toBe("unknown");
    await Promise.all([other.probe(0), other.probe(0), other.probe(0)].map(failureOf));
    const stuck = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    expect(await sql(url, `SELECT pid ${stuck}`)).toHaveLength(2);

    // Ending the session makes its commit visible, though no standby has it.
    await sql(url, `SELECT pg_terminate_backend(pid) ${stuck}`);
    await eventually(async () => expect(await other.head("default")).toBe(1));
    await failureOf(store.append("default", waiting));

    await standby.start();
    expect(await eventually(() => store.append("default", waiting))).toBe("conflict");
    await other.probe(100_000);
  });

  test("a primary that an operator made read-only gives no head and takes no write, and can be backed up", async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.destroy);
    const url = await postgres.newDatabase();
    const [appending, asking] = [await open(url), await open(url)];
    const first = commit(0);
    await appending.append("default", first);

    await postgres.configure("default_transaction_read_only", "on");
    await eventually(async () => expect((await failureOf(asking.head("default"))).message).toContain("read-only"));
    expect(await failureOf(appending.append("default", commit(1)))).toMatchObject({ outcome: "rejected" });
    await failureOf(appending.probe(0));
    expect((await failureOf(openStore(url))).message).toMatch(/default_transaction_read_only.*setting off\.$/);
    const reader = await open(url, { readOnly: true });
    expect([await reader.head("default"), await readAll(reader)]).toEqual([1, rowsOf(first)]);

    await postgres.configure("default_transaction_read_only", "off");
    expect(await eventually(() => appending.append("default", commit(1)))).toBe("appended");
    await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_read_only = on`);
    expect((await failureOf(openStore(url))).message).toContain("default_transaction_read_only");
  });
});
