import { inspect } from "node:util";
import { expect, test } from "vitest";
import { LeakScanner } from "../support/leaks.js";
import { start } from "../support/processes.js";
import { scratch } from "../support/scratch.js";

const leaks = new LeakScanner();
const value = leaks.plant("the value");

test.each([
  ["raw", value],
  ...["", "u", "u:"].map((before) => ["base64", Buffer.from(`${before}${value}\n`).toString("base64")]),
  ["hex", Buffer.from(value).toString("hex")],
  ["hex", inspect(Buffer.from(value))],
  ["a list of bytes", { value: Buffer.from(value) }],
  ["UTF-16", Buffer.from(value, "utf16le")],
])("the scanner finds a value that is %s", (form, content) => {
  expect(leaks.findIn("the log", content)).toEqual([`the log holds the value (${form})`]);
});

test("the scanner searches every file of a folder but those excepted", () => {
  const folder = scratch({ "client.json": value, "deep/er/file": value, clean: "nothing" });
  expect(leaks.findInFolder(folder, { except: ["client.json"] })).toEqual([
    `${folder}/deep/er/file holds the value (raw)`,
  ]);
});

test.skipIf(process.platform !== "linux")("the scanner sees the arguments of a grandchild", async () => {
  expect(leaks.findInArguments()).toEqual([]);
  const script = `sh -c 'echo "started $$"; while :; do sleep 0.1; done' "$VALUE"; true`;
  const program = start("sh", ["-c", script], { env: { VALUE: value } });
  const [, grandchild] = await program.prints(/started (\d+)/);
  const found = leaks.findInArguments();
  process.kill(Number(grandchild), "SIGKILL");
  await program.ended;
  expect(found).toEqual(["an argument list holds the value (raw)"]);
});
