import { parse } from "dotenv";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseDotenv } from "../../src/cli/io/dotenv.ts";

function parsed(text, dialect) {
  const warnings = [];
  const entries = parseDotenv(Buffer.from(text), { dialect, warn: (warning) => warnings.push(warning) });
  return { values: Object.fromEntries(entries.map(({ name, value }) => [name, value.toString()])), warnings };
}

const read = (text) => parsed(text).values;
const wrappedBase64 = `A=${"aHVudGVy".repeat(8)}\naHVudGVyMjI=\n`;

test.each([
  ["export", "export A=1\nexport=2", { A: "1", export: "2" }],
  ["a BOM, CRLF and CR", "\ufeffA=1\r\nB=2\rC=3", { A: "1", B: "2", C: "3" }],
  ["blank lines, comments and spaces", "# c\n\n  A = 1 \t\n  # B=2", { A: "1" }],
  ["a # inside a word", "B=p#ss\nC=#1", { B: "p#ss", C: "#1" }],
  ["a comment after one word", "A=abc # old\nB='a # b' #c", { A: "abc", B: "a # b" }],
  ["= and spaces in a value", "A=YQ==\nB=a b=c", { A: "YQ==", B: "a b=c" }],
  [
    "a quoted PEM",
    'K="-----BEGIN X-----\r\nAB+c\r\nQQ==\r\n-----END X-----\r\n"\r\nB=1',
    { K: "-----BEGIN X-----\nAB+c\nQQ==\n-----END X-----\n", B: "1" },
  ],
  ["escapes in double quotes", String.raw`A="a\n\"\\n\$B"`, { A: 'a\n"\\n$B' }],
  ["anything in single quotes", String.raw`A='$B \n "x" \'`, { A: '$B \\n "x" \\' }],
  ["bare JSON", 'A={"a":"b\\n"}', { A: '{"a":"b\\n"}' }],
  ["a $ that names nothing", "A=a$1$", { A: "a$1$" }],
  ["a repeat of the same value", "A=1\nA='1'", { A: "1" }],
])("%s gives the value that was meant", (_form, text, expected) => {
  expect(read(text)).toEqual(expected);
});

test.each([
  ["an unclosed quote", 'A="hunter2', "not closed"],
  ["a quote that the next line would close", 'A="hunter2\nB="x"', "not closed"],
  ["a quote that swallows an assignment", 'A="hunter2\nB=x"', "not closed"],
  ["text after a quote", "A='hunter2'x", "follows the closing quote"],
  ["a # that may be in a passphrase", "A=hunter2 #1", "could start a comment"],
  ["a # after several words", "A=hunter2 b # c", "could start a comment"],
  ["a # after the space that follows =", "A= #hunter2", "could start a comment"],
  ["$VAR", "A=hunter2$B", "single quotes"],
  ["${VAR} in double quotes", 'A="hunter2${B}"', "single quotes"],
  ["$(command)", "A=$(hunter2)", "single quotes"],
  ["an unknown escape", String.raw`A="C:\new\hunter2"`, "backslash"],
  ["a continued line", "A=hunter2\\\nB=1", "backslash"],
  ["curly quotes", "A=“hunter2”", "straight quotes"],
  ["two exports", "export A=hunter2 b=two", "several variables"],
  ["two assignments", "A=hunter2 B=two", "several variables"],
  ["two assignments, the first empty", "A= B=hunter2", "several variables"],
  ["two quoted exports", 'export A="hunter2" B="two"', "several variables"],
  ["a value that dotenvx encrypted", 'A="encrypted:hunter2"', "is encrypted"],
  ["a value that SOPS encrypted", "A=ENC[AES256_GCM,data:hunter2,type:str]", "is encrypted"],
  ["an empty value after another", "FIRST=", "on line 1"],
  ["a second value", "FIRST=hunter2", "on line 1"],
  ["an invalid name", "9hunter2=1", "the name before ="],
  ["a line with no =", "hunter2", "expected NAME=value"],
  ["the tail of wrapped base64", "hunter2==", "expected NAME=value"],
  ["base64 on a line of its own", "hunter2QxW9bbT4LLz0=", "expected NAME=value"],
  ["a value over 64 KiB", `A=hunter2${"x".repeat(65530)}`, "over the limit"],
  ["Latin-1", Buffer.from("A=hunter2é", "latin1"), "UTF-8"],
  ["UTF-16", Buffer.from("A=hunter2", "utf16le"), "UTF-8"],
])("%s is refused by its line, without the value", (_form, text, cause) => {
  const parse = () => parseDotenv(Buffer.concat([Buffer.from("FIRST=1\n"), Buffer.from(text)]));
  expect(parse).toThrow(/^line 2: (?!.*hunter2)/);
  expect(parse).toThrow(cause);
});

test("each entry has the line where it starts", () => {
  expect(parseDotenv(Buffer.from("\nA='x\ny'\nB=1")).map((entry) => entry.line)).toEqual([2, 4]);
});

test("any value survives double quotes with escapes", () => {
  const values = fc.string({ unit: fc.constantFrom(..."aé#$\"'\\ =`\n\r"), minLength: 1 });
  fc.assert(
    fc.property(values, (value) => {
      expect(read(`A=${JSON.stringify(value).replaceAll("$", "\\$")}`)).toEqual({ A: value });
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("empty values are skipped and named", () => {
  expect(parsed('A=\nB=1\nC="" # later\nD= # later\nE=\nE=2')).toEqual({
    values: { B: "1", E: "2" },
    warnings: ["line 1: A", "line 3: C", "line 4: D"].map((start) => `${start} is empty, and is skipped`),
  });
});

test("the last line of wrapped base64 is not taken for an empty value", () => {
  expect(() => read(wrappedBase64)).toThrow(/^line 2: expected NAME=value/);
  expect(read(`A=${"0f".repeat(32)}\nAPI=`)).toEqual({ A: "0f".repeat(32) });
});

test("every doubtful line is named in one attempt, and a value of several lines once", () => {
  const text = 'A=$x\nGOOD=1\nB="a\nb$y\nc"\n9=1\nC="open\nD=a #1\nE=\xe9\nGOOD=2';
  expect(() => read(Buffer.from(text, "latin1"))).toThrow(
    /^line 1, line 3: .*\$.* line 6: the name.* line 7: .*not closed.* line 8: the #.* line 9: .*UTF-8.* line 10: GOOD/,
  );
});

test("a large file that is no .env file gets a message of bounded length", () => {
  expect(() => read("no\n".repeat(100_000))).toThrow(/ line 1000: expected NAME=value.*first 1000 such lines/);
});

test.each([
  ["A=tok#note", "tok#note"],
  [String.raw`A="C:\new\tools"`, "C:\new\tools"],
  [String.raw`A="C:\new"`, "C:\new"],
  [String.raw`A="tok\"en"`, 'tok"en'],
  [String.raw`A='b\\c'`, "b\\\\c"],
  ["export A=tok en", "tok en"],
])("%s is stored, with a warning that names its line", (line, value) => {
  expect(parsed(`# first\n${line}`)).toEqual({
    values: { A: value },
    warnings: [expect.stringMatching(/^line 2: in A, (?!.*(tok|C:))/)],
  });
});

test("lines that tools agree on get no warning", () => {
  expect(parsed("A='tok#note'\nB=\"a\\r\\nb\"\nC=abc # note\nD=host=a port=1\nE='C:\\new'").warnings).toEqual([]);
});

describe("the node dialect", () => {
  test("gives the package's values, and names the lines that it cuts, skips or reads its own way", () => {
    const text = 'A=tok#note\nB=`x`\nC: colon\nD=$B\nE="a\\tb"\nno\nF=\nG=1\nG=2\nH=plain';
    expect(parsed(text, "node")).toEqual({
      values: { A: "tok", B: "x", C: "colon", D: "$B", E: "a\\tb", G: "2", H: "plain" },
      warnings: [
        "line 7: F is empty, and is skipped",
        expect.stringMatching(/^line 1, line 2, line 3, line 4, line 5, line 6, line 8: /),
      ],
    });
  });

  test("agrees with the package's default parser", () => {
    const rest = fc.string({ unit: fc.constantFrom(..."ab #$\"'`\\n="), maxLength: 8 });
    const line = fc.tuple(fc.constantFrom("A=", "B = ", "export C=", "D: ", "# ", ""), rest);
    const agrees = (lines) => {
      const text = lines.map((parts) => parts.join("")).join("\r\n");
      const expected = Object.entries(parse(text)).filter(([, value]) => value !== "");
      expect(parsed(text, "node").values).toEqual(Object.fromEntries(expected));
    };
    fc.assert(fc.property(fc.array(line), agrees), { seed: 1, numRuns: 500 });
  });

  test("still refuses what cannot be a secret", () => {
    expect(() => parsed('OK=1\na.b=1\nB="encrypted:BDx9"', "node")).toThrow(/^line 2: the name.* line 3: .*encrypted/);
  });

  test("warns of wrapped base64 without showing its last line", () => {
    expect(parsed(wrappedBase64, "node").warnings).toEqual([expect.stringMatching(/^line 2: the dotenv package/)]);
  });
});
