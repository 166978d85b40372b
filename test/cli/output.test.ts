import { afterEach, describe, expect, test, vi } from "vitest";
import { printList, printRecord } from "../../src/cli/io/output.ts";
import { csvLines } from "../../src/system/csv.ts";
import { terminalText } from "../../src/system/terminal-text.js";
import { onTerminal, programUsing, watchProcess } from "../support/module-process.ts";
import { lacks } from "../support/scratch.ts";

const formats = ["table", "json", "jsonl", "csv"];
const columns = [
  { header: "NAME", value: (item) => item.name },
  { header: "N", value: (item) => item.n },
];
const forged = "ok\n\u001b[2K\u009b1A\u202eadmin";

afterEach(() => vi.restoreAllMocks());

/** Stands in for the reader of stdout. `take` decides when, and with what error, each write ends. */
function capture(take = (done) => done()) {
  const writes = [];
  vi.spyOn(process.stdout, "write").mockImplementation((text, done) => {
    writes.push(text);
    take(done);
    return true;
  });
  return writes;
}

async function printed(items, format) {
  const writes = capture();
  await printList(items, columns, { format, empty: "No grants." });
  return writes.join("");
}

test("control characters, escapes and direction overrides become visible text", () => {
  expect(terminalText(forged)).toBe("ok\\n\\u001b[2K\\u009b1A\\u202eadmin");
  expect(terminalText("C:\\naïve 日本 👩‍💻")).toBe("C:\\naïve 日本 👩‍💻");
});

test("a table is aligned, and a cell cannot forge a row", async () => {
  expect(await printed([{ name: "a\nb 2", n: 0 }, { name: "c" }], "table")).toBe("NAME    N\na\\nb 2  0\nc       -\n");
});

test("an empty list is a sentence, a count of 0, no lines or a header", async () => {
  const all = [];
  for (const format of formats) all.push(await printed([], format));
  expect(all).toEqual(["No grants.\n", '{"items":[],"count":0}\n', "", "NAME,N\n"]);
});

test.each([1, 499, 500, 501, 1001])("JSON holds each of %i items once and unchanged", async (count) => {
  const items = Array.from({ length: count }, (_, n) => ({ name: `=${forged}`, n }));
  const json = await printed(items, "json");
  expect(JSON.parse(json)).toEqual({ count, items });
  expect(json).not.toContain("\u202e");
  expect(
    (await printed(items, "jsonl"))
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toEqual(items);
});

test("CSV keeps formulas as text, and numbers as numbers", () => {
  expect(csvLines([["=1+1", "+1", "-1", "@a", "\tx", "a;=1", 'a"\n', -1, false, undefined]])).toBe(
    `'=1+1,'+1,'-1,'@a,"'\tx","a;=1","a""\n",-1,false,\n`,
  );
});

test.each(formats)("%s reads no further while the reader is busy, and stops when it has gone", async (format) => {
  let [read, closed] = [0, false];
  function* endless() {
    try {
      for (;;) yield { name: "a", n: read++ };
    } finally {
      closed = true;
    }
  }
  const waiting = [];
  capture((done) => waiting.push(done));
  const printing = printList(endless(), columns, { format, empty: "" });
  await vi.waitUntil(() => waiting.length > 0, 30_000);
  expect(read).toBeLessThanOrEqual(501);
  waiting[0](Object.assign(new Error("broken"), { code: "EPIPE" }));
  await printing;
  await vi.waitUntil(() => closed, 30_000);
});

test("an item is printed while its source waits for the next", async () => {
  const writes = capture();
  async function* followed() {
    yield { name: "first" };
    await vi.waitUntil(() => writes.join("").includes("first"), 30_000);
    yield { name: "last" };
  }
  await printList(followed(), columns, { format: "table", empty: "" });
  expect(writes.join("")).toBe("NAME   N\nfirst  -\nlast   -\n");
});

test("a source that fails at once prints nothing, so the error is the only document", async () => {
  const writes = capture();
  const failing = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error("refused")) }) };
  await expect(printList(failing, columns, { format: "json", empty: "" })).rejects.toThrow("refused");
  expect(writes).toEqual([]);
});

test("a full disk is an error, not a short list", async () => {
  capture((done) => done(Object.assign(new Error("no space"), { code: "ENOSPC" })));
  await expect(printList([{}], columns, { format: "csv", empty: "" })).rejects.toThrow("incomplete");
});

test("a closed pipe ends an endless list quietly", async () => {
  const source = `function* endless() { for (;;) yield {}; }
    await subject.printList(endless(), [], { format: "jsonl", empty: "" });
    subject.printRecord({ after: true }, false);`;
  const run = watchProcess(process.execPath, [programUsing("cli/io/output", source)]);
  await run.shows("{}");
  run.child.stdout.destroy();
  expect(await run.ended).toMatchObject({ status: 0, stderr: "" });
});

test("a record is aligned lines, or its JSON as it is", () => {
  const record = { id: "a\n", allow: ["x", "y"], budget: { calls: 0 }, gone: undefined, live: false };
  const writes = capture();
  printRecord(record, false);
  printRecord(record, true);
  expect(writes).toEqual([
    "id            a\\n\nallow         x, y\nbudget.calls  0\nlive          false\n",
    `${JSON.stringify(record)}\n`,
  ]);
});

describe.skipIf(lacks("script"))("progress", () => {
  test("shows on a terminal and nowhere else", async () => {
    const source = 'const bar = subject.progress("Verifying"); bar.update(1000, 4000); bar.end();';
    const program = programUsing("cli/io/output", source);
    expect((await onTerminal(program).ended).stdout).toContain("Verifying: 1,000 of 4,000 (25%)");
    expect(await watchProcess(process.execPath, [program]).ended).toEqual({ status: 0, stdout: "", stderr: "" });
  });
});
