import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { eventually, metric } from "../fleet/support.js";
import { startNode } from "../support/chassis.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { fails } from "../support/tenant.js";
import { cosignatureLine, cosignedAt, isSignedBy, newSigner, standInWitness } from "./counterparts.js";
import { current, declare, grow, keyOf, listed, newLedger, reaches } from "./support.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

async function witnessed(count = 1, prepare = () => {}) {
  const ledger = await newLedger(node);
  const witnesses = [];
  for (let index = 0; index < count; index++)
    witnesses.push(await standInWitness(`w${index}.example.org`, [ledger.key]));
  prepare(...witnesses);
  await declare(ledger.client, witnesses);
  const disagreements = async () => (await node.events(ledger.name)).filter(({ type }) => type === "WitnessDisagreed");
  return { ...ledger, witnesses, witness: witnesses[0], disagreements };
}

// Each has its own tenant and witnesses, and mostly waits.
describe.concurrent("with witnesses that were written from the specification", () => {
  test("each new head is cosigned by all, and that adds no event", async () => {
    const { client, cli, key, witnesses } = await witnessed(2);
    await reaches(client, current, current);
    await grow(client);
    const { size } = await client.call("ledger/status", {});
    await reaches(client, { ...current, size }, { ...current, size });
    const { stdout } = await cli(["ledger", "checkpoint", "--witnessed"]);
    expect(stdout.split("\n")[1]).toBe(String(size));
    expect(isSignedBy(stdout, key)).toBe(true);
    for (const witness of witnesses) expect(cosignedAt(stdout, witness.key)).toBeDefined();
    expect(witnesses[0].requests.map(({ note }) => note)).toEqual(witnesses[1].requests.map(({ note }) => note));
    expect(witnesses[0].requests).toHaveLength(2);
    expect((await cli(["witness", "list"])).stdout).toMatch(RegExp(`w1.example.org +cosigning +${size} +0 `));
  });

  test("a witness that holds another size than was thought gets a proof from there", async () => {
    const { client, witness, disagreements } = await witnessed();
    await reaches(client, current);
    const earlier = new Map(witness.latest);
    await grow(client);
    await reaches(client, current);
    witness.latest = new Map(earlier);
    await grow(client);
    await reaches(client, current);
    const [{ size }] = earlier.values();
    expect(witness.requests.slice(-2).map(({ old }) => old)).toEqual([size + 1, size]);
    expect(await disagreements()).toEqual([]);
  });

  test.each([
    ["an error page", (response) => response.writeHead(502).end("<h1>\u001b[2J</h1>"), "it answered 502"],
    ["a redirect", (response) => response.writeHead(307, { location: "/elsewhere" }).end(), "it answered 307"],
    ["text", (response) => response.end("ok"), "has no cosignature"],
    [
      "another key's cosignature",
      (response, _, { note }) => response.end(cosignatureLine(newSigner("w0.example.org", 4), note)),
      "has no cosignature",
    ],
    ["no end of bytes", (response) => response.write(Buffer.alloc(1024 * 1024)), "it sent over 65536 bytes"],
    ["a cut connection", (response) => response.destroy(), "the call failed"],
    ["409 with no size", (response) => response.writeHead(409).end("-1\n"), "it answered 409"],
    [
      "another size each time",
      (response, _, { old }) => response.writeHead(409).end(`${1 - old}\n`),
      "another size 4 times",
    ],
    ["422 to a first checkpoint", (response) => response.writeHead(422).end(), "does not fit the protocol"],
  ])("a witness that answers %s is failing, raises no alarm, and catches up", async (_what, instead, why) => {
    const { client, witness, disagreements } = await witnessed(1, (each) => Object.assign(each, { instead }));
    await reaches(client, { status: "failing", last_error: expect.stringContaining(why) });
    witness.instead = undefined;
    await grow(client);
    await reaches(client, current);
    expect((await listed(client))[0].last_error).toBeUndefined();
    expect(await disagreements()).toEqual([]);
  });

  test("a silent witness holds up no release and no other witness, and an export says that it lacks it", async () => {
    const unanswered = new Set();
    const silence = (response) => {
      unanswered.add(response.on("close", () => unanswered.delete(response)));
    };
    const { client, cli, witness, witnesses } = await witnessed(2, (first) =>
      Object.assign(first, { instead: silence }),
    );
    const out = join(scratch(), "export");
    const exporting = cli(["ledger", "export", "--out", out]);
    await setUpRelease(client);
    const { token } = await mintToken(client);
    for (const _round of [1, 2, 3]) {
      await client.open(token, ["github"]);
      await reaches(client, { lag: expect.any(Number) }, current);
      await eventually(() => expect(unanswered.size).toBe(1));
    }
    expect(await exporting).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(
        "the export has no cosignature from w0.example.org: it did not answer within 8 s",
      ),
    });
    const verify = (...flags) =>
      cli(["ledger", "verify", out, ...witnesses.flatMap(({ key }) => ["--witness", key]), ...flags]);
    const [all, one] = await Promise.all([verify(), verify("--quorum", "1")]);
    expect(all).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has 1 of the 2 cosignatures needed, and none from w0.example.org"),
    });
    expect(one).toMatchObject({ code: 0, stdout: expect.stringContaining("Cosigned by the witness w1.example.org") });

    witness.instead = undefined;
    for (const response of unanswered) response.destroy();
    await reaches(client, current, current);
  });

  test("on a ledger that keeps growing, a slow witness and a fast one cosign the same checkpoint", async () => {
    const instead = (_response, honestly) => setTimeout(honestly, 1200);
    const { client, cli, witnesses } = await witnessed(2, (first) => Object.assign(first, { instead }));
    let growing = true;
    const growth = (async () => {
      while (growing) await grow(client).then(() => new Promise((resolve) => setTimeout(resolve, 30)));
    })();
    const out = join(scratch(), "review");
    const [receipt, reviewed] = await Promise.all([
      client.call("ledger/prove", { position: 1 }),
      cli(["audit", "report", "--from", "1d", "--to", "now", "--out", out]),
    ]).finally(() => {
      growing = false;
    });
    await growth;
    expect(reviewed).toMatchObject({ code: 0, stderr: "" });
    for (const { key } of witnesses) expect(cosignedAt(receipt.checkpoint, key)).toBeDefined();
    expect(JSON.parse(readFileSync(join(out, "manifest.json"), "utf8")).witnesses.missing).toEqual([]);
    expect(await cli(["ledger", "verify", out, ...witnesses.flatMap(({ key }) => ["--witness", key])])).toMatchObject({
      code: 0,
    });
  });

  test("after rotations the old keys sign too, until the witness has the new one", async () => {
    const { client, key: first, witness } = await witnessed();
    await reaches(client, { ...current, needs_new_key: false });
    for (const _twice of [1, 2]) await client.call("ledger/rotate-keys", {});
    const key = await keyOf(client);
    await reaches(client, { ...current, needs_new_key: true });
    expect(witness.requests.some(({ note }) => isSignedBy(note, first) && isSignedBy(note, key))).toBe(true);

    witness.logKeys = [key];
    await grow(client);
    await reaches(client, { ...current, needs_new_key: false });
    witness.requests = [];
    await grow(client);
    await reaches(client, current);
    expect(witness.requests.map(({ note }) => [isSignedBy(note, first), isSignedBy(note, key)])).toEqual([
      [false, true],
    ]);

    witness.logKeys = [first];
    await grow(client);
    await reaches(client, { ...current, needs_new_key: true });
  });

  test("a witness that was given no key is not waited for, and the cure is named", async () => {
    const { client } = await witnessed(1, (witness) => Object.assign(witness, { logKeys: [] }));
    const cure = "give it what `txco ledger key` prints";
    const { witnesses } = await client.call("ledger/prove", { position: 0 });
    expect(witnesses).toEqual({
      cosigned: [],
      missing: [{ name: "w0.example.org", why: expect.stringContaining(cure) }],
    });
    await fails(client.call("ledger/checkpoint", { witnessed: true }), "txco_ledger_not_found", cure);
    expect(await metric(node, "txco_witnesses_failing")).toBeGreaterThan(0);
    await fails(
      node.client.call("ledger/checkpoint", { witnessed: true }),
      "txco_ledger_not_found",
      "has no witnesses",
    );
  });

  test("a refusal that was on its way before a caller asked does not turn that caller away", async () => {
    let refuse;
    const instead = (response) => (refuse = () => response.writeHead(404).end());
    const { client, witness } = await witnessed(1, (each) => Object.assign(each, { instead }));
    await eventually(() => expect(refuse).toBeDefined());
    witness.instead = undefined;
    const [receipt] = await Promise.all([client.call("ledger/prove", { position: 0 }), sleep(500).then(refuse)]);
    expect(receipt.witnesses).toEqual({ cosigned: [witness.name], missing: [] });
  });

  test.each([409, 422])("another root at the same size, told with %i, is a fork", async (sameSizeStatus) => {
    const { client, witness, disagreements } = await witnessed(1, (each) => {
      each.sameSizeStatus = sameSizeStatus;
      each.instead = (_response, honestly, { origin, size }) => {
        if (!each.latest.has(origin)) each.latest.set(origin, { size, root: Buffer.alloc(32) });
        honestly();
      };
    });
    await reaches(client, { status: "fork" });
    const [{ origin, size }] = witness.requests;
    expect(await disagreements()).toMatchObject([
      { data: { witness: witness.name, origin, kind: "fork", size, witness_size: size } },
    ]);
  });

  test("a witness that cries rollback with a new size each time adds one event, and a finding that stays", async () => {
    let size = 1000;
    const instead = (response) => response.writeHead(409).end(`${size++}\n`);
    const { client, witness, disagreements } = await witnessed(1, (each) => Object.assign(each, { instead }));
    await reaches(client, { last_error: expect.stringMatching(/cosigned 100[2-9] events/) });
    witness.instead = undefined;
    await client.call("ledger/checkpoint", { witnessed: true });
    await reaches(client, current);
    expect(await disagreements()).toHaveLength(1);
    expect((await client.call("audit/findings", { from: "now" })).items).toMatchObject([{ kind: "witness_disagreed" }]);
  });

  test("a cosignature of more than the checkpoint is none", async () => {
    const { client } = await witnessed(1, (each) => {
      each.instead = (response, _, { note }) => response.end(`\n${cosignatureLine(each.signer, `${note}\n`)}`);
    });
    await reaches(client, { status: "failing", last_error: expect.stringContaining("has no cosignature") });
  });

  test("the live ledger does not pass on an old cosignature", async () => {
    const { cli, witness } = await witnessed(1, (each) => {
      each.instead = (response, _, { note }) => response.end(cosignatureLine(each.signer, note, 1_700_000_000));
    });
    expect(await cli(["ledger", "verify", "--witness", witness.key])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("too old to show the present"),
    });
  });
});
