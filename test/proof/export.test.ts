import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { exportedLines, openExport } from "../../src/audit/proof/export-folder.js";
import { checkReceipt } from "../../src/audit/proof/receipt.js";
import { startNode } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { principal, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { patience } from "../support/tenant.js";
import { auditPath, consistencyProof, readCheckpoint, rootOf } from "./reference.js";
import { auditorOf, copyOf, linesOf, release, rewrite, verify } from "./support.js";

let node;
let auditor;
let exported;
let lines;
let key;
let early;
const fileWith = (content) => join(scratch({ file: content }), "file");
const read = (name) => readFileSync(join(exported, name), "utf8");
const storedLines = async () => (await node.chassis.storage.store.read("default", 0, 5000)).map(({ body }) => body);

beforeAll(async () => {
  node = await startNode();
  await setUpRelease(node.client);
  await node.client.call("tenant/create", { name: "other" });
  await node.client.call("grant/put", { principal, kind: "secret", name: "B", reason: "é \ufffd \u2028" }, { stack });
  auditor = await auditorOf(node);
  early = (await node.cli(["ledger", "checkpoint"])).stdout;
  await release(node.client, 400);
  exported = join(scratch(), "export");
  await node.json(["ledger", "export", "--out", exported], { env: auditor.env });
  lines = linesOf(exported);
  key = read("key").trim();
});

async function failureOf(folder) {
  try {
    for await (const _ of exportedLines(await openExport(folder)));
  } catch (error) {
    return error;
  }
}

function withEvents(content) {
  const folder = copyOf(exported);
  writeFileSync(join(folder, "events.jsonl"), Array.isArray(content) ? `${content.join("\n")}\n` : content);
  return folder;
}

describe("an export", () => {
  test("holds the exact stored bytes, up to its own event, under a checkpoint that an independent reader accepts", async () => {
    expect(lines).toEqual((await storedLines()).slice(0, lines.length));
    expect(JSON.parse(lines.at(-1))).toMatchObject({ type: "LedgerExported", actor: { kind: "auditor" } });
    const promised = { size: lines.length, root: rootOf(lines), wellFormed: true, keyIdHolds: true, signed: true };
    expect(readCheckpoint(read("checkpoint"), read("key"))).toEqual(promised);
    expect((await node.cli(["ledger", "key"])).stdout).toBe(read("key"));
  });

  test("passes with no chassis, no master key and only its three files, and says which key it trusted", async () => {
    const folder = copyOf(exported);
    rmSync(join(folder, "leaves"));
    const { code, stdout } = await txco(["ledger", "verify", folder], { env: { TXCO_DATA: scratch() } });
    expect([code, stdout]).toEqual([0, expect.stringContaining("trusted the key found in the export")]);
    expect(await verify([folder, "--key", key])).toMatchObject({ code: 0, size: lines.length, caveats: [] });
  });

  const edited = () => lines.with(700, lines[700].replace('"v":1', '"v":2'));
  test.each([
    ["a deleted event", () => lines.toSpliced(700, 1), () => 700, /deleted, added or moved/],
    ["a repeated event", () => lines.toSpliced(700, 0, lines[699]), () => 700, /deleted, added or moved/],
    ["a reordering", () => lines.with(700, lines[701]).with(701, lines[700]), () => 700, /deleted, added or moved/],
    ["a lost tail", () => lines.slice(0, -2), () => lines.length - 2, /the file ends here/],
    ["an added event", () => [...lines, lines[3]], () => lines.length, /was added/],
    ["no events", () => "", () => 0, /the file ends here/],
    ["CRLF", () => lines.map((line) => `${line}\r`), () => 0, /CRLF/],
    ["a byte order mark", () => lines.with(0, `\ufeff${lines[0]}`), () => 0, /byte order mark/],
    ["an empty last line", () => [...lines, ""], () => lines.length, /empty line/],
    ["an endless line", () => `${lines[0]}\n${"x".repeat(2 ** 21)}`, () => 1, /longer than any event/],
  ])("with %s fails at that place, with or without its leaves", async (_, content, position, cause) => {
    const folder = withEvents(content());
    const expected = { position: position(), message: expect.stringMatching(cause) };
    expect(await failureOf(folder)).toMatchObject(expected);
    rmSync(join(folder, "leaves"));
    expect(await failureOf(folder)).toMatchObject(expected);
  });

  test("with an edited event fails at that place, even before a plainer fault", async () => {
    const stderr = expect.stringContaining(
      "at position 700: the event was edited or forged (line 701 of events.jsonl)",
    );
    expect(await verify([withEvents(edited())])).toMatchObject({ code: 1, position: 700, stderr });
    expect(await failureOf(withEvents(edited().toSpliced(900, 1)))).toMatchObject({ position: 700 });
  });

  test("cannot blame the wrong event with leaves that were edited too", async () => {
    const folder = withEvents(edited());
    writeFileSync(join(folder, "leaves"), readFileSync(join(folder, "leaves")).fill(0, 64, 96));
    expect(await failureOf(folder)).toMatchObject({ position: undefined, message: expect.stringMatching(/edited/) });
  });

  test("fails on bytes that are not UTF-8, though they would decode to the same text", async () => {
    const bytes = readFileSync(join(exported, "events.jsonl"));
    const at = bytes.indexOf("\ufffd");
    const folder = withEvents(Buffer.concat([bytes.subarray(0, at), Buffer.of(0xff), bytes.subarray(at + 3)]));
    expect(await failureOf(folder)).toMatchObject({ position: lines.findIndex((line) => line.includes("\ufffd")) });
  });

  test("fails if its checkpoint was edited, or under another ledger's key", async () => {
    const folder = copyOf(exported);
    rewrite(join(folder, "checkpoint"), (note) => note.replace(`\n${lines.length}\n`, "\n5\n"));
    expect((await failureOf(folder)).message).toMatch(/signature .* fails/);
    const other = await node.clientFor({ tenant: "other" }).call("ledger/key", {});
    expect(await verify([exported, "--key", other.key])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/txco-ledger\/other/),
    });
  });

  test("replaces only an export that it extends", async () => {
    const folder = copyOf(exported);
    const refused = await node.cli(["ledger", "export", "--out", folder, "--tenant", "other"]);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("choose another --out")]);
    expect(linesOf(folder)).toEqual(lines);
    expect((await node.json(["ledger", "export", "--out", folder])).size).toBeGreaterThan(lines.length);
    expect(readdirSync(folder).sort()).toEqual(["checkpoint", "events.jsonl", "key", "leaves"]);
  });

  test("that its reader drops holds no thread", async () => {
    for (let dropped = 0; dropped < 5; dropped++) {
      (await auditor.client.stream("/ledger/export", { body: "{}" })).destroy();
      await expect.poll(async () => (await node.client.call("ledger/status", {})).scanning, patience).toBeUndefined();
    }
    expect(await text(await auditor.client.stream("/ledger/export", { body: "{}" }))).toContain(lines.at(-1));
  });
});

describe("a kept checkpoint", () => {
  test("is extended by the export and the live ledger, however it was saved", async () => {
    const since = ["--since", fileWith(`\ufeff${early.replaceAll("\n", "\r\n")}\r\n`)];
    const expected = { code: 0, since: Number(early.split("\n")[1]) };
    expect(await verify([exported, ...since, "--key", fileWith(`\ufeff${key}\r\n`)])).toMatchObject(expected);
    expect(await verify(since, node.data)).toMatchObject({ ...expected, checked: "ledger" });
    expect(await verify([...since, "--quick"], node.data)).toMatchObject({ ...expected, checked: "consistency" });
  });

  test("that is newer than the export shows the export to be cut short", async () => {
    const since = fileWith((await auditor.client.call("ledger/checkpoint", {})).checkpoint);
    expect(await verify([exported, "--since", since])).toMatchObject({ code: 1, position: lines.length });
  });

  test("gets the RFC's consistency proof from the kept subtrees", async () => {
    const stored = await storedLines();
    for (const size of [1, 255, 256, 257, 512, 1000, 1024, stored.length]) {
      expect((await auditor.client.call("ledger/consistency", { size })).proof).toEqual(consistencyProof(size, stored));
    }
  });
});

describe("a receipt", () => {
  test("holds its event and the RFC's audit path, and nothing of any other event", async () => {
    for (const position of [0, 255, 256, 700, 1024, lines.length - 1]) {
      const { event, proof, ...rest } = await auditor.client.call("ledger/prove", { position });
      expect([event, proof]).toEqual([lines[position], auditPath(position, await storedLines())]);
      expect(Object.keys(rest).sort()).toEqual(["checkpoint", "format", "key", "position", "rotations"]);
    }
  });

  test("is checked by verify alone", async () => {
    const file = fileWith((await node.cli(["ledger", "prove", "700"], { env: auditor.env })).stdout);
    expect(await verify([file, "--key", key])).toMatchObject({ code: 0, position: 700, event: JSON.parse(lines[700]) });
    rewrite(file, (receipt) => receipt.replace(JSON.parse(lines[700]).at, "2020-01-01T00:00:00.000Z"));
    expect(await verify([file])).toMatchObject({ code: 1, position: 700 });
  });

  test("fails for another position", async () => {
    const receipt = await auditor.client.call("ledger/prove", { position: 700 });
    expect(() => checkReceipt({ ...receipt, position: 701 }, key)).toThrow("at position 701");
  });

  test("is refused for an event that does not exist", async () => {
    const refusal = { code: "txco_ledger_not_found", message: expect.stringContaining("the last is at") };
    await expect(auditor.client.call("ledger/prove", { position: 10 ** 9 })).rejects.toMatchObject(refusal);
  });
});

describe("the live ledger", () => {
  test("passes while releases go on, and remembers when", async () => {
    const [{ ok, size }] = await Promise.all([auditor.client.call("ledger/verify", {}), release(node.client, 20)]);
    const recorded = (await node.events()).findLast(({ type }) => type === "LedgerVerified");
    expect([ok, recorded.data]).toEqual([true, { size, root: rootOf((await storedLines()).slice(0, size)) }]);
    expect((await auditor.client.call("ledger/status", {})).last_verified).toEqual({ at: recorded.at, size });
  });

  test("is rebuilt only by an admin, and read by no stack credential or other tenant's auditor", async () => {
    await expect(auditor.client.call("ledger/rebuild", {})).rejects.toMatchObject({ status: 403 });
    const asStack = node.clientFor(await node.client.call("token/create", { role: "stack", stack }));
    for (const [client, status] of [
      [asStack, 403],
      [node.clientFor({ token: auditor.token, tenant: "other" }), 401],
      [node.clientFor({ token: auditor.token, tenant: "_system" }), 401],
    ]) {
      await expect(client.stream("/ledger/export", { body: "{}" })).rejects.toMatchObject({ status });
      await expect(client.call("ledger/prove", { position: 0 })).rejects.toMatchObject({ status });
    }
  });

  test("is unreachable, and not passed, where there is neither a chassis nor a data folder", async () => {
    expect(await verify([])).toMatchObject({ code: 69 });
  });
});
