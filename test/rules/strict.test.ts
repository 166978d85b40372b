import { expect, test } from "vitest";
import { readPath } from "../../src/rules/index.js";
import { run } from "./support.js";

const strict = { strict: true };
const rule = { stack: "app", scope: 0, file: "a" };

function decide(files: Record<string, string>) {
  const rules = Object.entries(files).map(([name, writes]) => [
    `app/${name}`,
    `EMIT ${writes.replaceAll("@", "@grant.res.")}`,
  ]);
  const { envelope, decidedBy } = run(Object.fromEntries(rules), {}, strict);
  return { res: readPath(envelope, ["_txc", "grant", "res"]), by: decidedBy?.file };
}

test.each([
  ["@allow = false", "@allow = true", { allow: false }],
  ['@allow = "true"', "@allow = true", { allow: "true" }],
  ["@allow = .absent", "@allow = true", { allow: null }],
  ["@allow = 1", "@allow = false", { allow: 1 }],
  ["@hold = true", "@hold = false, @allow = true", { hold: true, allow: true }],
  ['@hold = "yes"', "@hold = false", { hold: "yes" }],
  ['@allow = false, @reason = "late"', '@allow = true, @reason = "fine"', { allow: false, reason: "late" }],
  ["@allow = false", '@allow = true, @reason = "fine"', { allow: false }],
  ["@allow = false", '@reason = "noted"', { allow: false, reason: "noted" }],
])("%s outranks a sibling's %s in either order", (winner, loser, res) => {
  expect(decide({ "1/a": winner, "1/b": loser })).toEqual({ res, by: "a" });
  expect(decide({ "1/a": loser, "1/b": winner })).toEqual({ res, by: "b" });
});

test("a later scope overrides an earlier one", () => {
  expect(decide({ "1/a": "@allow = false", "2/b": "@allow = true" })).toEqual({ res: { allow: true }, by: "b" });
});

test("a hold decides until a later scope lifts it", () => {
  const held = { "1/a": "@hold = true", "2/b": "@allow = true" };
  expect(decide(held).by).toBe("a");
  expect(decide({ ...held, "3/c": "@hold = false" })).toEqual({ res: { hold: false, allow: true }, by: "b" });
});

test("no rule decides when none writes allow or hold", () => {
  expect(decide({ "1/a": '@reason = "noted"' })).toEqual({ res: { reason: "noted" }, by: undefined });
});

test.each([
  "WHEN .a == &div(1, 0)",
  'EXEC "txco://some/op" WITH a = &nope()',
  "EMIT .a = &json(.private)",
  "EMIT @grant.res = false",
])("%s ends the run with a failure", (text) => {
  const result = run({ "app/0/a": text, "app/1/b": "" }, { private: "hush" }, strict);
  expect(result.failure).toEqual({ kind: "error", message: expect.not.stringContaining("hush"), rule });
  expect(result.fired.map(([name, , error]) => [name, error])).toEqual([["app/0/a", result.failure?.message]]);
  expect(result.calls).toEqual([]);
});

test("a failed op ends the run, and every op that ran is still reported", () => {
  const files = { "app/0/a": 'EXEC "x://bad"', "app/0/b": 'EXEC "x://good"', "app/1/c": "" };
  const result = run(files, {}, { ...strict, op: ({ target }) => ({ value: {}, failed: target === "x://bad" }) });
  expect(result.failure).toEqual({ kind: "error", message: "the op failed", rule });
  expect(result.fired).toEqual([
    ["app/0/b", "x://good", undefined],
    ["app/0/a", "x://bad", "the op failed"],
  ]);
});

test.each(["WHEN .text =~ /a.*b/", "EMIT .a = &try_json(.text)"])("%s on a large input is too costly", (text) => {
  const input = { text: "a".repeat(500_000) };
  expect(run(text, input, strict).failure).toMatchObject({ kind: "too_costly", rule });
  expect(run(text, input).failure).toBeUndefined();
});
