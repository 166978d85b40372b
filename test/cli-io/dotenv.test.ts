import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDotenv } from "../../src/cli/io/dotenv.ts";

const read = (text) =>
  Object.fromEntries(parseDotenv(Buffer.from(text)).map(({ name, value }) => [name, value.toString()]));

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
  ["an empty value", "A=", "empty"],
  ["a comment in place of a value", "A= # hunter2", "empty"],
  ["a second value", "FIRST=hunter2", "on line 1"],
  ["an invalid name", "9hunter2=1", "the name before ="],
  ["a line with no =", "hunter2", "expected NAME=value"],
  ["the tail of wrapped base64", "hunter2==", "expected NAME=value"],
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
