import { expect, test } from "vitest";
import { knownOps } from "../../src/server/rule-ops.ts";
import { compileStack, formatProblem, lintStacks } from "../../src/stacks/index.ts";

const rule = "EMIT .a = 1";
const github = { "SANDBOXES/github.yaml": "env: {A: secret:A}" };
const lint = (stacks) => lintStacks(stacks, knownOps).map(formatProblem);
const lintRule = (text, stack = "web") =>
  lint({ web: github, [stack]: { ...(stack === "web" && github), "1/a.txcl": text } });
const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, n) => entry(n)));

test("scopes ascend by number, and each has its rules in file-name order", () => {
  const paths = ["1000/a.txcl", "0200_B/b.txcl", "200-more/z/a.txcl", "0/a.txcl", "FILES/a.txcl", "0/notes.md"];
  const { stack, problems } = compileStack("web", Object.fromEntries(paths.map((path) => [path, rule])));
  expect(problems).toEqual([]);
  expect(stack.scopes.map((scope) => [scope.number, ...scope.rules.map((each) => each.file)])).toEqual([
    [0, "0/a.txcl"],
    [200, "200-more/z/a.txcl", "0200_B/b.txcl"],
    [1000, "1000/a.txcl"],
  ]);
});

test("a rule's error has its stack, path, line and column, however many warnings precede it", () => {
  expect(lintRule("WHEN *\nEMIT .a = = 1")).toEqual([expect.stringMatching(/^web\/1\/a\.txcl:2:\d+: error: /)]);
  const report = lintRule(`${"EMIT .a = &nope()\n".repeat(30)}EMIT .b = &include("gone")`);
  expect(report).toHaveLength(20);
  expect(report.at(-1)).toContain(": error: ");
});

test.each([
  ["an invalid name", { "my stack": github }, "a stack's name must be"],
  ["another stack under _sys", { "_sys/x": github }, "only stack under _sys"],
  ["a path that climbs", { web: { "../1/a.txcl": rule } }, "a path is plain names"],
  ["a long path", { web: { [`1/${"a".repeat(512)}.txcl`]: rule } }, "over the limit of 512 bytes"],
  ["too many files", { web: many(1001, (n) => [`1/${n}.txcl`, rule]) }, "limit of 1000 files"],
  ["too many stacks", many(257, (n) => [`s${n}`, github]), "limit of 256 stacks"],
  ["too many bytes", { web: many(65, (n) => [`${n}.txt`, "x".repeat(262_144)]) }, "bytes in all"],
  [
    "one capability in two stacks",
    { b: { "CAPS/x.yml": "" }, a: { "CAPS/x.yaml": "" } },
    "b/CAPS/x.yml:1:1: error: the stack a already",
  ],
])("%s is an error", (_fault, stacks, expected) => {
  expect(lint(stacks)).toEqual([expect.stringContaining(expected)]);
  expect(lint(stacks)[0]).toContain(": error: ");
});

test.each([
  ['EXEC "txco://kv/get"', "there is no op txco://kv/get"],
  ['EXEC "ai://user:hunter2@model"', "there is no op ai://;"],
  ['EXEC "workspace://build/create"', "only op is workspace://NAME/exec"],
  ['EXEC "txco://static"', "there is no op"],
  ['EXEC "txco://grant/put" WITH mode = "async"', "grant/put has no option mode"],
  ['EXEC "https://crm.example" WITH secrets.body.key.secret = "K"', "has no option secrets.body"],
  ['EXEC "txco://delegate/mint" WITH allow = ["github", "npm"]', "the stack web has no sandbox npm"],
  ['EXEC "workspace://build/exec" WITH sandbox = "npm"', "add SANDBOXES/npm.yaml"],
])("%s is a warning", (text, expected) => {
  expect(lintRule(text)).toEqual([expect.stringContaining(expected)]);
  expect(lintRule(text)[0]).toContain(": warning: ");
});

test.each([
  ['EXEC "txco://delegate/mint" WITH allow = "github", into = "x", redact = ["a"]', "web"],
  ['EXEC "txco://delegate/mint" WITH allow = .wanted', "web"],
  ['EXEC "workspace://a/b/exec" WITH sandbox = "github", env.A = "1", secrets.env.B.secret = "B"', "web/_mail"],
  ['EXEC "https://crm.example" WITH secrets.headers.Authorization.secret = "K"', "web"],
  ['EXEC "cap://crm.lookup" WITH input.email = .email', "web"],
  ['EXEC "txco://static" EMIT @route.to = "web/1"', "_sys/boot"],
  ["EMIT @grant.res.allow = false", "_grant"],
  ["WHEN @grant.checks.allowlist == true && @grant.checks.standing == true EMIT @grant.res.allow = true", "_grant"],
  ['WHEN @grant.proposed.reason == "budget" EMIT @grant.res.allow = true', "_grant"],
])("%s is clean in %s", (text, stack) => {
  expect(lintRule(text, stack)).toEqual([]);
});

test("a canary does not have its parent's sandboxes", () => {
  expect(lintRule('EXEC "txco://delegate/mint" WITH allow = "github"', "web/canary")).toEqual([
    expect.stringContaining("the stack web/canary has no sandbox github"),
  ]);
});

test.each([
  "EMIT @grant.res.allow = true",
  "WHEN @grant.checks.standing == true EMIT @grant.res.allow = .approved",
  'EMIT @grant.res = &object("allow", true)',
])("the _grant rule %s allows blindly", (text) => {
  expect(lintRule(text, "_grant")).toEqual([
    expect.stringContaining("warning: this rule can allow what no grant covers"),
  ]);
});

test("a capability's entry needs a scope at or after it, in its stack or a parent", () => {
  const stacks = (entry) => ({ web: { "200/a.txcl": rule }, "web/api": { "CAPS/a.yaml": `entry: ${entry}` } });
  expect(lint(stacks(200))).toEqual([]);
  expect(lint(stacks(201))).toEqual([expect.stringContaining("warning: no rule is in scope 201")]);
});
