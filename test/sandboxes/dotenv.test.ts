import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { parse } from "dotenv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { dotenvFile } from "../../src/features/grants/dotenv-file.js";
import { scratch } from "../support/scratch.js";

const fileOf = (values) => dotenvFile(values.map((value, n) => [`V${n}`, Buffer.from(value)]));

function isWritable(value) {
  try {
    return fileOf([value]).length > 0;
  } catch {
    return false;
  }
}

test("Node and the dotenv package both read back exactly what was written", () => {
  const pieces = [..."'\"`\\#$= \t\nan:é{}", "\\n", "\\r", "export ", "\nV0=", "${V1}", "😀"];
  const drawn = fc.sample(fc.array(fc.constantFrom(...pieces), { maxLength: 7 }), { seed: 1, numRuns: 4000 });
  const usual = [
    "",
    "007",
    "it's",
    '{"a": "b\\nc"}',
    "-----BEGIN-----\nAAAA\n-----END-----\n",
    "p#ss w$rd",
    "C:\\dir\\",
  ];
  const values = [...usual, ...drawn.map((parts) => parts.join("")).filter(isWritable)];
  expect(values.length).toBeGreaterThan(3800);

  const file = fileOf(values);
  const expected = Object.fromEntries(values.map((value, n) => [`V${n}`, value]));
  expect(parse(file)).toEqual(expected);
  const path = join(scratch({ "run.env": file }), "run.env");
  const printed = execFileSync(process.execPath, [`--env-file=${path}`, "-p", "JSON.stringify(process.env)"], {
    env: {},
  });
  expect(JSON.parse(printed.toString())).toEqual(expected);
});

test.each([["a\r\nhunter2"], [Buffer.of(0xff, 0x41)], ["hunter2\0"], ["hunter2'\"`#"]])(
  "%j, which a reader would alter, is refused by its name",
  (value) => {
    expect(() => fileOf([value])).toThrow(/^V0 cannot go in a dotenv file(?!.*hunter2)/);
  },
);
