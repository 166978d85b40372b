import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { verified } from "../../src/cli/ledger/verify.js";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { checkpoint, metric, newPath } from "../fleet/support.js";
import { copyOf, rewrite, verify as verifyByCli } from "../proof/support.js";
import { startNode } from "../support/chassis.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { newSigner } from "./counterparts.js";
import { current, declare, grow, keyOf, ownWitness, reaches } from "./support.js";

const fileOf = (text) => join(scratch({ file: text }), "file");
const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

const flagTypes = {
  ...Object.fromEntries(
    ["key", "since", "quorum", "accept-origin", "secret-master-key"].map((name) => [name, { type: "string" }]),
  ),
  witness: { type: "string", multiple: true },
  "accept-restore": { type: "boolean" },
};

/** What `txco ledger verify` does with these arguments, without starting a process for each. */
async function verify(args, { client, data } = {}) {
  const { values, positionals } = parseArgs({ args, options: flagTypes, allowPositionals: true });
  const named = Object.entries(values).map(([name, value]) => [
    name.replace(/-(.)/g, (_, letter) => letter.toUpperCase()),
    name === "quorum" ? Number(value) : value,
  ]);
  return verified({ client, data, tenant: "default" }, Object.fromEntries(named), ...positionals).then(
    ({ outcome, witnesses }) => ({ code: 0, ...outcome, origin: outcome.head.origin, witnesses }),
    ({ message, position, exitCode = 1 }) => ({ code: exitCode, stderr: message, position }),
  );
}

async function witnessedNode() {
  const node = await startNode();
  const key = await keyOf(node.client);
  const witness = await ownWitness([key], { name: "witness.example.org" });
  await declare(node.client, [witness]);
  await reaches(node.client, current);
  return { node, key, witness, trust: ["--key", key, "--witness", witness.key] };
}

async function evidenceOf(node) {
  const [exported, review] = [newPath("export"), newPath("review")];
  const receipt = fileOf(JSON.stringify(await node.client.call("ledger/prove", { position: 1 })));
  const incident = fileOf((await node.client.call("audit/incident", {})).html);
  const reviewed = await node.cli(["audit", "report", "--from", "1d", "--to", "now", "--out", review]);
  const written = await node.cli(["ledger", "export", "--out", exported]);
  expect([reviewed.code, written.code]).toEqual([0, 0]);
  return { exported, receipt, review, incident, warnings: reviewed.stderr + written.stderr };
}

describe("whoever has the master key", () => {
  let honest;
  let real;
  let forked;
  let second;

  beforeAll(async () => {
    honest = await witnessedNode();
    await honest.node.stop();
    second = copyOf(honest.node.data);
    honest.node = await startNode({ data: honest.node.data });
    real = await evidenceOf(honest.node);
  });

  test("can prove the true history: live, in an export, a receipt and both reports", async () => {
    const { exported, receipt, review, incident, warnings } = real;
    const paths = [[], [exported], [receipt], [review], [review, exported], [incident]];
    const passed = { code: 0, witnesses: [{ name: "witness.example.org", at: expect.any(String) }] };
    const results = await Promise.all(paths.map((path) => verify([...path, ...honest.trust], honest.node)));
    for (const result of results) expect(result).toMatchObject(passed);
    const rowsUnchecked = paths.filter((_, index) => results[index].caveats.join().includes("not for its rows"));
    expect(rowsUnchecked).toEqual([[review], [incident]]);
    expect(warnings).toBe("");
    expect(readFileSync(join(review, "report.html"), "utf8")).toContain("Cosigned by witness.example.org");

    await reaches(honest.node.client, current);
    await honest.node.stop();
    expect(await verifyByCli(honest.trust, honest.node.data)).toMatchObject({ ...passed, checked: "data folder" });
  });

  test("cannot count one witness twice, or pass off another", async () => {
    const { key } = honest.witness;
    const pair = newSigner("one", 4).pair;
    const [twice, twins, other, mistaken] = await Promise.all(
      [
        ["--witness", key, "--witness", fileOf(`${key}\r\n`), "--quorum", "2"],
        ["--witness", newSigner("one", 4, pair).vkey, "--witness", newSigner("two", 4, pair).vkey],
        ["--witness", newSigner("witness.example.org", 4).vkey],
        ["--witness", honest.key],
      ].map((flags) => verify([real.receipt, ...flags])),
    );
    expect(twice).toMatchObject({ code: 2, stderr: expect.stringContaining("--quorum must be from 1 to 1") });
    expect(twins).toMatchObject({ code: 2, stderr: expect.stringContaining("they are one witness") });
    expect(other).toMatchObject(failure("has 0 of the 1 cosignatures needed"));
    expect(mistaken).toMatchObject({ code: 2, stderr: expect.stringContaining("`txco witness key`") });
  });

  test("is caught putting back the store, `heads/` and the cosignatures together, before any new event", async () => {
    forked = await startNode({ data: second });
    await reaches(forked.client, { status: "rollback", last_error: expect.stringContaining("reports a rollback") });
    expect(await metric(forked, "txco_witnesses_disagreeing")).toBe(1);
  });

  test("is caught growing a second history, which the ledger's key alone would pass", async () => {
    for (let count = 0; count < 12; count++) await grow(forked.client);
    const { exported, receipt, review, warnings } = await evidenceOf(forked);
    await reaches(forked.client, { status: "fork" });
    expect(warnings).toMatch(
      /the review has no cosignature from witness.example.org.*\n.*the export has no.*reports a fork/,
    );
    expect(readFileSync(join(review, "report.html"), "utf8")).toContain(
      "Not cosigned by the witness witness.example.org",
    );
    expect(readFileSync(join(review, "findings.csv"), "utf8")).toMatch(/witness_disagreed.*reports a rollback/);

    const borrowed = copyOf(exported);
    const cosignature = readFileSync(join(real.exported, "checkpoint"), "utf8").split("\n").at(-2);
    rewrite(join(borrowed, "checkpoint"), (note) => `${note}${cosignature}\n`);
    const [alone, ...witnessed] = await Promise.all([
      verify([review, exported, "--key", honest.key]),
      ...[[], [exported], [borrowed], [receipt], [review, exported]].map((path) =>
        verify([...path, ...honest.trust], forked),
      ),
    ]);
    expect(alone).toMatchObject({ code: 0 });
    for (const result of witnessed) expect(result).toMatchObject(failure("has 0 of the 1 cosignatures needed"));
    expect(await verify([review, real.exported, ...honest.trust])).toMatchObject({ code: 1 });
  });

  test("leaves a finding and a metric that outlast a restart, with the witness gone", async () => {
    await forked.stop();
    await honest.witness.trust([]);
    rmSync(join(second, "projections"), { recursive: true });
    const node = await startNode({ data: second });
    expect(await metric(node, "txco_witnesses_disagreeing")).toBe(1);
    const { items } = await node.client.call("audit/findings", { kind: "witness_disagreed" });
    expect(items.map(({ message }) => /reports a (\w+)/.exec(message)[1])).toEqual(["rollback", "fork"]);
    expect(await node.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
  });
});

describe("a restore", () => {
  let first;
  let node;
  let backup;
  let before;
  let lost;
  let restored;
  let evidence;

  async function restore() {
    await node.stop();
    const { ledgers } = await restoreLedgers(node.chassis.settings, { backup, progress: () => {} });
    node = await startNode({ data: node.data });
    return ledgers.find(({ tenant }) => tenant === "default");
  }

  beforeAll(async () => {
    first = await witnessedNode();
    node = first.node;
    before = { ...(await checkpoint(node)), review: newPath("review") };
    await node.cli(["audit", "report", "--from", "1d", "--to", "now", "--out", before.review]);
    backup = newPath("backup");
    await writeBackup(backup, readOwnLedgers(node.chassis.settings), () => {});
    await node.client.call("ledger/rotate-keys", {});
    await grow(node.client);
    await reaches(node.client, current);
    lost = await checkpoint(node);
    restored = await restore();
  });

  test("starts an origin that names the old one, and that a witness must be given", async () => {
    const { origin, key, size } = restored;
    expect(origin).toMatch(RegExp(`^${before.origin}/restore-2-at-${size}-[0-9a-f]{16}$`));
    expect((await node.events()).at(size).data.origin).toMatchObject({ name: origin, previous: before.origin });
    expect(await node.client.call("ledger/key", {})).toEqual({ key, retired: [first.key] });
    await reaches(node.client, {
      status: "failing",
      last_error: expect.stringContaining("does not know the ledger's origin"),
    });
    expect(await verify([...first.trust, "--accept-restore"], node)).toMatchObject(failure("cosignatures needed"));

    await first.witness.trust([first.key, key]);
    evidence = await evidenceOf(node);
    expect(evidence.warnings).toBe("");
    expect(await metric(node, "txco_witnesses_disagreeing")).toBe(0);
  });

  test("is reached from a kept key and said plainly, and with --witness must be accepted", async () => {
    const { exported, receipt, review } = evidence;
    const position = restored.size;
    for (const path of [[], [exported], [receipt], [review], [before.review, exported]]) {
      const [refused, accepted] = await Promise.all(
        [[], ["--accept-restore"]].map((flags) => verify([...path, ...first.trust, ...flags], node)),
      );
      expect(refused).toMatchObject({ ...failure("history was abandoned"), position });
      expect(accepted).toMatchObject({ code: 0, restores: [{ position }] });
    }
    expect(await verifyByCli([exported, ...first.trust])).toMatchObject({ code: 1, ok: false, position });
    expect(await verifyByCli([receipt, ...first.trust, "--accept-restore"])).toMatchObject({
      code: 0,
      restores: [{ position }],
    });
    const plain = await node.cli([
      "ledger",
      "verify",
      exported,
      "--key",
      first.key,
      "--since",
      fileOf(before.checkpoint),
    ]);
    expect(plain).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/History was abandoned at position \d+: .* dropped at least 2 events/),
    });
  });

  test("cannot be hidden by leaving out the chain of keys", async () => {
    const folder = scratch();
    writeFiles(folder, {
      receipt: JSON.stringify({ ...JSON.parse(readFileSync(evidence.receipt, "utf8")), rotations: [] }),
    });
    for (const key of [[], ["--key", restored.key]]) {
      expect(await verify([join(folder, "receipt"), "--witness", first.witness.key, ...key])).toMatchObject(
        failure("history was abandoned"),
      );
    }
  });

  test("is reached from a key that only the lost history had, but no checkpoint of that history passes", async () => {
    const since = ["--since", fileOf(before.checkpoint)];
    const [byLostKey, sinceLost, stored] = await Promise.all([
      verify([evidence.exported, "--key", lost.key]),
      verify(["--since", fileOf(lost.checkpoint), "--accept-restore"], node),
      verify(["--secret-master-key", join(node.data, "master.key"), "--key", first.key, ...since], node),
    ]);
    expect(byLostKey).toMatchObject({ code: 0, origin: restored.origin });
    expect(sinceLost).toMatchObject({ ...failure("history was abandoned from here on"), position: restored.size });
    expect(stored).toMatchObject({ code: 0, origin: restored.origin, restores: [{ position: restored.size }] });
  });

  test("of the same backup again has yet another origin, which accepting the first does not accept", async () => {
    const again = await restore();
    expect(again.origin).not.toBe(restored.origin);
    await first.witness.trust([again.key]);
    const trust = ["--key", restored.key, "--witness", first.witness.key];
    const [earlier, later, backwards] = await Promise.all([
      verify([...trust, "--accept-origin", restored.origin], node),
      verify([...trust, "--accept-origin", again.origin], node),
      verify([evidence.exported, "--key", again.key]),
    ]);
    expect(earlier).toMatchObject(failure("history was abandoned"));
    expect(later).toMatchObject({ code: 0, origin: again.origin });
    expect(backwards).toMatchObject(failure("a restore abandoned history between them"));
  });
});

test("a ledger that the first release restored keeps its origin, and verify tells of that restore too", async () => {
  const fixture = new URL("../fixtures/format-1/", import.meta.url);
  const node = await startNode({ data: copyOf(new URL("data", fixture)) });
  const restores = (await node.events()).filter(({ type }) => type === "LedgerRestored");
  expect(restores).not.toEqual([]);
  const key = readFileSync(new URL("key", fixture), "utf8").trim();
  expect(await verify(["--key", key], node)).toMatchObject({
    code: 0,
    origin: key.split("+")[0],
    restores: restores.map(({ position }) => ({ position })),
  });
});
