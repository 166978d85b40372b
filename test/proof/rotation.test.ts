import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { checkReceipt } from "../../src/audit/proof/receipt.js";
import { checkReport } from "../../src/audit/report/check.js";
import { signCheckpoint, verifierKeyOf } from "../../src/keys/checkpoint.js";
import { generateKeySet } from "../../src/keys/key-set.js";
import { tagCommit } from "../../src/ledger/commit-tag.js";
import { leafHash } from "../../src/ledger/merkle.js";
import { startNode } from "../support/chassis.js";
import { setUpRelease } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { rootOf } from "./reference.js";
import { alterStore, copyOf, linesOf, verify } from "./support.js";

let node;
let ledger;
let old;
let kept;
let exported;

beforeAll(async () => {
  node = await startNode();
  ({ ledger } = await node.chassis.tenants.get("default"));
  await setUpRelease(node.client);
  old = await node.client.call("ledger/checkpoint", {});
  kept = join(scratch({ kept: old.checkpoint }), "kept");
  await node.client.call("ledger/rotate-keys", {});
  await node.client.call("ledger/rotate-keys", {});
  exported = join(scratch(), "export");
  await node.json(["ledger", "export", "--out", exported]);
});

test("a key and a checkpoint from before two rotations still verify the ledger and its export", async () => {
  const { key, retired } = await node.client.call("ledger/key", {});
  expect([key === old.key, retired.length, retired[0]]).toEqual([false, 2, old.key]);
  const passed = { code: 0, since: old.size };
  expect(await verify(["--key", old.key, "--since", kept], node.data)).toMatchObject(passed);
  expect(await verify([exported, "--key", old.key, "--since", kept])).toMatchObject(passed);
});

test("the first key leads to the one that signs a receipt and a report", async () => {
  const receipt = await node.client.call("ledger/prove", { position: 1 });
  expect(checkReceipt(receipt, old.key).size).toBeGreaterThan(old.size);
  expect(() => checkReceipt({ ...receipt, rotations: receipt.rotations.slice(1) }, old.key)).toThrow(/signature/);
  const report = join(scratch(), "report");
  await node.json(["audit", "report", "--from", "1d", "--to", "now", "--out", report]);
  await expect(checkReport(report, old.key)).resolves.toMatchObject({ head: { origin: old.origin } });
});

test("an export signed again with a stranger's key fails against a kept key or checkpoint", async () => {
  const forged = copyOf(exported);
  const stranger = generateKeySet(ledger.keyring.ledger, "k9");
  const head = { size: linesOf(forged).length, root: rootOf(linesOf(forged)) };
  writeFiles(forged, {
    checkpoint: signCheckpoint(ledger.origin, stranger, head),
    key: verifierKeyOf(ledger.origin, stranger),
  });
  const failed = { code: 1, stderr: expect.stringContaining("another key signed it") };
  expect(await verify([forged, "--key", old.key])).toMatchObject(failed);
  expect(await verify([forged, "--since", kept])).toMatchObject(failed);
});

test("an event forged with a retired key is named from the data folder", async () => {
  const stored = (await node.chassis.storage.store.read("default", 0, 1000)).map(({ body }) => body);
  await node.stop();
  const position = stored.length;
  const body = JSON.stringify({ ...JSON.parse(stored[1]), position });
  const head = { size: position + 1, root: rootOf([...stored, body]) };
  const commitTag = tagCommit(ledger.keyring.get("k1"), 1, head, [leafHash(body)]);
  alterStore(node.data, (db) =>
    db.prepare("INSERT INTO events VALUES ('default', ?, ?, ?)").run(position, body, commitTag),
  );
  expect(await verify([], node.data)).toMatchObject({ position, stderr: expect.stringContaining("retired keys") });
});
