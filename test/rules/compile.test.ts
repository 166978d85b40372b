import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compile, run } from "./support.js";

const mint = `# Mint a grant for this build.
WHEN ._build.id != "", @src == "dispatch"
  EXEC "txco://delegate/mint"
    WITH principal = "service:ci",
         run       = ._build.id
         allow     = ["registry", "cache"],
         ttl       = 300,
         into      = "_minted"
  EMIT @halt = true
`;

describe("compiling", () => {
  test("gives lint what the rule says, and where", () => {
    expect(compile(mint)).toEqual({
      problems: [],
      rule: {
        file: "r.txcl",
        exec: { target: "txco://delegate/mint", line: 3, column: 8 },
        params: [
          { key: "principal", literal: "service:ci", line: 4, column: 10 },
          { key: "run", line: 5, column: 10 },
          { key: "allow", literal: ["registry", "cache"], line: 6, column: 10 },
          { key: "ttl", literal: 300, line: 7, column: 10 },
          { key: "into", literal: "_minted", line: 8, column: 10 },
        ],
        comparisons: [
          { path: "_build.id", operator: "!=", literal: "", line: 2, column: 6, holdsFor: expect.any(Function) },
          {
            path: "_txc.src",
            operator: "==",
            literal: "dispatch",
            line: 2,
            column: 24,
            holdsFor: expect.any(Function),
          },
        ],
        reads: ["_build.id", "_txc.src"],
        writes: [{ path: "_txc.halt", literal: true, line: 9, column: 8 }],
        program: expect.anything(),
      },
    });
  });

  test.each([
    ["a BOM and CRLF", `\uFEFF${mint.replaceAll("\n", "\r\n")}`],
    ["no final newline", mint.trimEnd()],
    ["no-break spaces", mint.replaceAll(" ", "\u00a0")],
    ["tabs", mint.replaceAll(" ", "\t")],
    ["lower-case keywords", mint.replace(/WHEN|EXEC|WITH|EMIT/g, (keyword) => keyword.toLowerCase())],
  ])("a file with %s reads like a clean one", (_name, text) => {
    expect(JSON.stringify(compile(text).rule)).toBe(JSON.stringify(compile(mint).rule));
  });

  test.each([
    "",
    "# only a comment",
    'EXEC "txco://grant/put"\n WITH principal = "service:ci", kind = "secret", name = "NPM_TOKEN"\n# → _grant = {id}',
    'WHEN ._setup.ok == true EXEC "txco://grant/put" WITH kind = "capability", name = "crm.lookup"',
    'WHEN ._minted.id != "" EXEC "workspace://ci/exec" WITH grant = ._minted.id, sandbox = ["a", "b"], command = "./x"',
    '    WITH grant = ._minted.id,\n command = "./publish.sh"',
    'EMIT .a = 1 .b = 2, WITH c = 3, PRIORITY -1 SELECT * EXEC "txco://noop" WHEN *',
    'WITH priority = 1 set = 2 emit.x = 3 SET .a = 1 EMIT .when = 1 WITH secrets.headers.X-Key.secret = "K"',
  ])("accepts %j", (text) => expect(compile(text)).toEqual({ rule: expect.anything(), problems: [] }));

  test.each([
    ["WHEN .a = 1", 1, 9, '"=="'],
    ["\nWHEN .a == .b", 2, 12, "never a path"],
    ["WHEN .a == &add(1, .b)", 1, 20, "never a path"],
    ["WHEN .a == [1]", 1, 12, "array"],
    ["WHEN .a == /x/", 1, 12, "=~"],
    ["WHEN .a =~ /(?=x)/", 1, 12, "RE2"],
    ["WHEN .a =~ /x", 1, 12, "no closing /"],
    [`WHEN .a =~ /${"a".repeat(2049)}/`, 1, 12, "at most 2048"],
    [`WHEN .a =~ /${"a{999}".repeat(21)}/`, 1, 12, "instructions"],
    ['EMIT .a = 1\nEMIT .b = "open', 2, 11, "no closing quote"],
    ["EMIT .a = “x”", 1, 11, "straight double quotes"],
    ["EMIT .a = [.b]", 1, 12, "&array"],
    ["EMIT .a = 99999999999999999999", 1, 11, "too large"],
    ['EMIT .a = &include("absent")', 1, 11, 'no file "absent"'],
    ["EMIT .a = &include(.b)", 1, 11, "quoted file name"],
    [`EMIT ${".a".repeat(65)} = 1`, 1, 6, "64 segments"],
    ["PRIORITY 1.5", 1, 1, "whole number"],
    ['EXEC "a://b"\nEXEC "a://c"', 2, 1, "own file"],
    [`WHEN ${"(".repeat(10_000)}.a == 1${")".repeat(10_000)}`, 1, 71, "64 levels"],
    [`WHEN ${"!".repeat(10_000)}.a == 1`, 1, 71, "64 levels"],
    [`EMIT .a = ${"[".repeat(10_000)}`, 1, 76, "64 levels"],
    [`EMIT .a = ${"&len(".repeat(10_000)}`, 1, 336, "64 levels"],
    [`#${"é".repeat(131_072)}`, 1, 1, "256 KiB"],
  ])("locates error %#", (text, line, column, message) => {
    expect(compile(text)).toEqual({
      problems: [{ file: "r.txcl", line, column, severity: "error", message: expect.stringContaining(message) }],
    });
  });

  test.each([
    ["EMIT .a = &nope(1)", "unknown function &nope"],
    ["EMIT .a = &len()", "takes 1 argument;"],
    ['EMIT @grant.name = "x"', "@grant.name is read-only"],
    ['EMIT @route.to = "a/0"', "@route.to is read-only"],
    ["EMIT @grant = .x", "except for @grant.res"],
    ["SELECT .a AS @src", "@src is read-only"],
    ["SET @grant.res.allow = false", "use EMIT"],
    ['EXEC "https://x" WITH into = "@grant.res"', "never sets an @ field"],
  ])("warns of %s", (text, message) => {
    expect(compile(text)).toMatchObject({
      rule: { file: "r.txcl" },
      problems: [{ severity: "warning", message: expect.stringContaining(message) }],
    });
  });

  test("the manual's examples compile cleanly", () => {
    const manual = readFileSync(new URL("../../docs/reference/rules.md", import.meta.url), "utf8");
    const examples = [...manual.matchAll(/```txcl\n([^`]+)```/g)];
    expect(examples.map(([, text]) => compile(text!).problems)).toEqual([[], []]);
  });

  test("a boot rule may write @route", () => {
    expect(compile('EMIT @route.to = "a/0"', "_sys/boot").problems).toEqual([]);
  });
});

describe("any text", () => {
  const tokens =
    `WHEN SET SELECT WITH EMIT EXEC PRIORITY AS DEFAULT * .a .a.0 @halt @goto ._txc key = == =~ < ! && || , ( )
    [ ] "s" " \\ /x/ /(/ / 1 -1.5 true null &add( &set( &include( b64"x" # \u0000 \ud800`.split(/ +/);
  const soup = fc.array(fc.constantFrom(...tokens), { maxLength: 12 }).map((parts) => parts.join(" "));
  const damaged = fc
    .tuple(fc.nat(mint.length), fc.nat(8), fc.constantFrom("", ...tokens))
    .map(([at, cut, token]) => mint.slice(0, at) + token + mint.slice(at + cut));

  test("gives a rule that runs, or an error located inside the text", () => {
    const outcomes = { rule: 0, error: 0 };
    const property = fc.property(fc.oneof(fc.string({ unit: "binary" }), soup, damaged), (text) => {
      const { rule, problems } = compile(text);
      const errors = problems.filter(({ severity }) => severity === "error");
      outcomes[rule ? "rule" : "error"]++;
      expect(errors).toHaveLength(rule ? 0 : 1);
      for (const { line, column } of problems) {
        expect(column).toBeGreaterThan(0);
        expect(column).toBeLessThanOrEqual(text.split(/\r\n?|\n/)[line - 1]!.length + 1);
      }
      if (rule) expect(run(text, { _build: { id: 1 }, _txc: { src: "dispatch" } }).envelope).toHaveProperty("_txc.src");
    });
    fc.assert(property, { seed: 3, numRuns: 5000 });
    expect(Math.min(outcomes.rule, outcomes.error)).toBeGreaterThan(300);
  });
});
