import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { signRunToken } from "../../src/keys/run-token.js";
import { keyringEntries } from "../../src/ledger/keyring.js";
import { rotateMasterKey } from "../../src/ledger/maintenance/master-key.js";
import { startNode } from "../support/chassis.js";
import { mint, mintToken, setSecret, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { drivers } from "../support/stores.js";
import {
  cutAfterWrites,
  eventually,
  finishes,
  inStore,
  ledgerJson,
  newPath,
  newStore,
  open,
  secretValue,
  sqlite,
} from "./support.js";

const rotateKeys = (node, tenant) => node.clientFor({ tenant }).call("ledger/rotate-keys", {});
const saved = (text) => join(scratch({ kept: text }), "kept");

async function twoNodes(driver = sqlite) {
  const shared = { store: await newStore(driver), secretMasterKey: newPath("master.key") };
  const first = await startNode(shared);
  await setUpRelease(first.client);
  return { shared, first, second: await startNode(shared) };
}

test("after new keys, old events, checkpoints, fingerprints, tokens and credentials still verify", async () => {
  const { shared, first, second } = await twoNodes();
  const { token } = await mintToken(first.client);
  await open(first, token);
  const auditor = await first.client.call("token/create", { role: "auditor" });
  const old = await first.client.post("/ops/ledger/checkpoint", {});

  expect(await first.json(["ledger", "rotate-keys"])).toMatchObject({ keys: "k2", previous: "k1" });
  const newest = await rotateKeys(second);
  await rotateKeys(second, "_system");
  await setSecret(first.client, "NEWER", "newer-value-0123456789");
  expect((await first.events()).at(-1).data.value.keys).toBe("k3");

  const fresh = await startNode(shared);
  const reader = fresh.clientFor({ token: auditor.token });
  expect((await reader.post("/ops/ledger/key", {})).key).toBe(newest.checkpoint_key);
  expect((await fresh.clientFor({ token: first.token }).call("tenant/list", {})).count).toBe(1);
  expect(await open(fresh, token)).toMatchObject({ status: 200, value: secretValue });
  expect(await open(fresh, (await mintToken(second.client)).token)).toMatchObject({ status: 200 });

  const out = newPath("export");
  const [identified, replayed, trace] = await Promise.all([
    fresh.json(["audit", "identify"], { input: secretValue }),
    fresh.client.call("audit/replay", {}),
    fresh.cli(["trace"]),
    fresh.json(["ledger", "export", "--out", out]),
  ]);
  expect(identified.items).toMatchObject([{ secret: "GITHUB_PAT", version: 1 }]);
  expect(replayed).toMatchObject({ mismatched: 0, unverifiable: 0 });
  expect(trace.stdout).toContain("rotated the ledger's keys to k3");
  const since = ["--since", saved(old.checkpoint)];
  const verifications = [
    ["--key", old.key, ...since],
    ["--key", old.key, ...since, "--quick"],
    [out, "--key", old.key, ...since],
    [out, "--key", newest.checkpoint_key, ...since],
  ];
  for (const verified of await Promise.all(verifications.map((args) => fresh.json(["ledger", "verify", ...args])))) {
    expect(verified).toMatchObject({ ok: true });
  }
});

test("keys that were rotated out sign no token for a later grant", async () => {
  const { first, second } = await twoNodes();
  const retired = (await first.chassis.tenants.get("default")).ledger.keys;
  await rotateKeys(first);
  const { id } = await mint(first.client);
  const claims = { purpose: "handover", ledger: retired.ledger, tenant: "default", grant: id, jti: "rtk_1" };

  const token = (await signRunToken(retired, claims)).reveal().toString();
  expect(await open(second, token)).toMatchObject({ status: 403 });
});

test("racing rotations leave one chain of keys", async () => {
  const { first, second } = await twoNodes();
  const { key } = await first.client.post("/ops/ledger/key", {});
  const outcomes = await Promise.allSettled([first, second, first, second].map((node) => rotateKeys(node)));

  for (const { reason } of outcomes.filter(({ status }) => status === "rejected")) expect(reason.status).toBe(409);
  const rotations = (await first.events()).filter(({ type }) => type === "KeysRotated");
  expect(rotations.length).toBeGreaterThan(0);
  expect(rotations).toHaveLength(outcomes.filter(({ status }) => status === "fulfilled").length);
  expect(await second.json(["ledger", "verify", "--key", key])).toMatchObject({ ok: true });
});

describe.each(drivers)("on $name", (driver) => {
  test.skipIf(driver.skip)(
    "a rotated master key opens nothing, and a node that still has it makes no keys",
    async () => {
      const { shared, first, second: stale } = await twoNodes(driver);
      await rotateKeys(first);
      const { token } = await mintToken(first.client);
      await first.stop();
      const next = newPath("next.key");
      const env = { TXCO_STORE: shared.store, TXCO_SECRET_MASTER_KEY: shared.secretMasterKey };

      const { master_key_id } = await ledgerJson(first, ["rotate-master-key", "--new-key", next], env);
      expect(statSync(next).mode & 0o777).toBe(0o600);
      const entries = await inStore(shared.store, (store) => keyringEntries(store, "default"));
      expect(entries.map(({ id }) => id).sort()).toEqual([`k1.${master_key_id}`, `k2.${master_key_id}`]);
      await expect(startNode({ ...shared, data: first.data })).rejects.toThrow(/master key does not open/);

      expect(await open(stale, token)).toMatchObject({ status: 200 });
      await expect(stale.client.call("tenant/create", { name: "late" })).rejects.toThrow(/master key was rotated/);
      await expect(rotateKeys(stale)).rejects.toThrow(/master key was rotated/);

      const node = await startNode({ ...shared, data: first.data, secretMasterKey: next });
      expect(await open(node, token)).toMatchObject({ status: 200, value: secretValue });
      await node.client.call("tenant/create", { name: "late" });
      await rotateKeys(node);
      await eventually(() => expect(stale.client.call("secret/list", {})).rejects.toThrow(/master key was rotated/));
    },
  );
});

test("cut short at any write, a rotation of the master key loses nothing, and is finished by running it again", async () => {
  let node = await startNode();
  const { data } = node;
  await setUpRelease(node.client);
  await rotateKeys(node);
  const { token } = await mintToken(node.client, { budget: 1000 });
  await node.stop();
  const keyFiles = [join(data, "master.key")];

  for (let finished = false; !finished; ) {
    const [settings, next] = [{ data, secretMasterKey: keyFiles.at(-1) }, newPath("next.key")];
    const mend = await cutAfterWrites(keyFiles.length - 1);
    finished = await finishes(rotateMasterKey(settings, next)).finally(mend);

    await rotateMasterKey(settings, next);
    await expect(startNode(settings)).rejects.toThrow(/master key does not open/);
    node = await startNode({ data, secretMasterKey: next });
    expect(await open(node, token)).toMatchObject({ status: 200, value: secretValue });
    await node.stop();
    keyFiles.push(next);
  }
  expect(keyFiles.length).toBeGreaterThan(8);
  await expect(rotateMasterKey({ data, secretMasterKey: keyFiles.at(-1) }, keyFiles[0])).rejects.toThrow(/rotated out/);
});
