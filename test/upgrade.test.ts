import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { doctor } from "./doctor/support.js";
import { ledgerJson, newPath, newStore, open, postgres, readiness, storedLines } from "./fleet/support.js";
import { signInLink } from "./support/browser.js";
import { freePorts, manualClock, startNode } from "./support/chassis.js";
import { sql } from "./support/postgres.js";
import { mintToken } from "./support/release.js";

const fixture = (path) => fileURLToPath(new URL(`fixtures/release-0.1.0/${path}`, import.meta.url));
const value = "value-before-the-upgrade";

/** The role of that release's manual. */
const servingRole = (password) => `CREATE ROLE txco LOGIN PASSWORD '${password}';
  GRANT USAGE ON SCHEMA public TO txco;
  GRANT SELECT ON txco_schema TO txco;
  GRANT SELECT, INSERT ON events TO txco;
  GRANT SELECT, INSERT, UPDATE (bytes) ON blobs TO txco;`;

async function restoredDatabase() {
  const owner = await newStore(postgres);
  await sql(owner, readFileSync(fixture("postgres/dump.sql"), "utf8"));
  await sql(owner, servingRole(new URL(owner).password));
  return { owner, store: owner.replace("//postgres:", "//txco:") };
}

describe.each(["sqlite", "postgres"])("what version 0.1.0 left on %s", (kind) => {
  describe.skipIf(kind === "postgres" && postgres.skip)("after the upgrade", () => {
    const { at, tokens, releases, checkpoint } = JSON.parse(readFileSync(fixture(`${kind}/known.json`), "utf8"));
    let data;
    let store;
    let owner;
    let before;
    let linesBefore;
    let node;
    const lines = () => storedLines(store ?? `sqlite:${data}/ledger.db`);
    const examine = () => doctor(["--data", data, ...freePorts], { TXCO_STORE: store });

    beforeAll(async () => {
      data = newPath("data");
      cpSync(fixture(`${kind}/data`), data, { recursive: true });
      if (kind === "postgres") ({ owner, store } = await restoredDatabase());
      before = await examine();
      linesBefore = await lines();
      node = await startNode({ data, store, clock: manualClock(at) });
    });

    test("the doctor passed it, and the node is ready with its old admin token and tenants", async () => {
      expect([before.ok, before.found("heads")]).toEqual([true, expect.stringMatching(/^ok: .* 3 ledgers/)]);
      expect([await readiness(node), node.token]).toEqual([200, tokens.admin]);
      expect((await node.client.call("tenant/list", {})).items.map(({ name }) => name)).toEqual(["acme", "default"]);
    });

    test("an auditor gets the answer that the old version gave", async () => {
      const auditor = node.clientFor({ token: tokens.auditor });
      const { count, items } = await auditor.call("audit/releases", { secret: "GITHUB_PAT" });
      expect({ count, items }).toMatchObject({ count: releases.count, items: releases.items });
    });

    test("a live grant has just the budget that it had left, a revoked one opens nothing, and new ones work", async () => {
      expect(await open(node, tokens.live)).toMatchObject({ status: 200, value });
      for (const token of [tokens.live, tokens.revoked]) expect(await open(node, token)).toMatchObject({ status: 403 });
      expect(await open(node, (await mintToken(node.client, { run: "new" })).token)).toMatchObject({
        status: 200,
        value,
      });
      expect(await open(node, (await mintToken(node.client, { run: "closed" })).token)).toMatchObject({ status: 403 });
    });

    test("a link signs in to the console", async () => {
      const body = JSON.stringify({ code: (await signInLink(node)).split("#code=")[1] });
      const request = { method: "POST", headers: { "txco-console-key": "" }, body };
      expect((await fetch(`${node.url}/console/default/sign-in`, request)).status).toBe(200);
    });

    test("the old events are unchanged, extend the old checkpoint, and replay with the new ones", async () => {
      expect((await lines()).slice(0, linesBefore.length)).toEqual(linesBefore);
      const kept = newPath("checkpoint");
      writeFileSync(kept, checkpoint.checkpoint);
      const verified = await node.cli(["ledger", "verify", "--key", checkpoint.key, "--since", kept]);
      expect(verified).toMatchObject({ code: 0, stderr: "" });
      const replay = await node.client.call("audit/replay", {});
      expect(replay).toMatchObject({ matched: replay.decisions, mismatches: [], unverifiable: 0 });
      expect(replay.decisions).toBeGreaterThan(4);
    });

    test.runIf(kind === "postgres")("one start as the tables' owner gives the serving role its slots", async () => {
      expect(before.found("store")).toMatch(/^warn: .*txco_slots.* => start txco once as the owner/);
      await node.stop();
      await (await startNode({ data, store: owner })).stop();
      expect((await examine()).found("store")).toMatch(/^ok/);
    });
  });
});

test("a backup by version 0.1.0 restores on a new machine", async () => {
  const data = newPath("data");
  cpSync(fixture("sqlite/data/master.key"), join(data, "master.key"));
  await ledgerJson({ data }, ["restore", fixture("sqlite/backup")]);
  const node = await startNode({ data });
  await node.client.call("tenant/resume", { name: "default" });
  expect(await open(node, (await mintToken(node.client, { run: "restored" })).token)).toMatchObject({ value });
});
