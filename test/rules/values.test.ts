import { describe, expect, test } from "vitest";
import type { Json } from "../../src/rules/index.js";
import { nowMs, run } from "./support.js";

const input = { n: "7", user: { name: "ana", tags: ["x", "y"], "a.b": 1, "with-dash": 2 }, _txc: { src: "http" } };
const evaluate = (value: string) => run(`EMIT .out = ${value}`, input).envelope;

describe("a value", () => {
  test.each<[string, Json]>([
    [String.raw`"q\" b\\ n\n r\r t\t d\d"`, 'q" b\\ n\n r\r t\t d\\d'],
    ['"a # b"', "a # b"],
    ['b64"héllo"', "aMOpbGxv"],
    ["-12", -12],
    ["-1.5", -1.5],
    ["TRUE", true],
    ["null", null],
    ['[1, "a", [false], ]', [1, "a", [false]]],
    [".user.tags.1", "y"],
    ['.user."a.b"', 1],
    [".user.with-dash", 2],
    ["@src", "http"],
    [".absent.deeper", null],
    [".user.constructor", null],
    [".user.tags.length", null],
    [".user.name.0", null],
    ['&b64encode("héllo")', "aMOpbGxv"],
    ['&b64decode("aMOpbGxv\\n")', "héllo"],
    ['&urlencode("a b&c/é+")', "a%20b%26c%2F%C3%A9%2B"],
    ['&urldecode("a+b%26c%2B")', "a b&c+"],
    ['&json("{\\"a\\":[1]}")', { a: [1] }],
    ["&to_json(.user.tags)", '["x","y"]'],
    ['&sha256("abc")', "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"],
    ['&object("a", 1, "b", .n)', { a: 1, b: "7" }],
    ["&array(.n, &array())", ["7", []]],
    ['&get(.user, "tags.0")', "x"],
    ['&get(.user, "absent")', null],
    ['&set(&object("k", 1), "a.1.b", 2)', { k: 1, a: [null, { b: 2 }] }],
    ['&set(.user.tags, "0", "z")', ["z", "y"]],
    ['&array(&has(.user, "tags.1"), &has(.user, "tags.2"), &has(.absent, "a"))', [true, false, false]],
    ['&array(&len("é"), &len(.user.tags), &len(.user), &len(.absent))', [2, 2, 4, 0]],
    ['&concat("a", .absent, 1, true, .user.tags)', 'a1true["x","y"]'],
    ['&split("a,b,", ",")', ["a", "b", ""]],
    ['&split("a😀", "")', ["a", "😀"]],
    ['&join(["a", 1], "-")', "a-1"],
    ['&substr("héllo", 1, 4)', "él"],
    ['&repeat("ab", 3)', "ababab"],
    ['&pad(7, 3, "0")', "007"],
    ['&pad("a", -4, "xy")', "axyx"],
    ['&pad("long", 2, " ")', "long"],
    ["&array(&add(.n, 1), &sub(1, 2.5), &mul(0, -1), &div(7, 2), &mod(7, 4))", [8, -1.5, 0, 3.5, 3]],
    ['&array(&now(), &now("unix"), &now("millis"))', [Math.floor(nowMs / 1000), Math.floor(nowMs / 1000), nowMs]],
    ['&to_json(&now("nanos"))', `${nowMs}000000`],
    ['&array(&now("rfc3339"), &now("iso8601"))', ["2026-07-01T12:30:15Z", "2026-07-01T12:30:15Z"]],
    ["&uuid()", "the-uuid"],
    ['&array(&tz("America/New_York", "hour", 9), &tz("UTC", "hour", 9))', [13, 9]],
    ['&array(&tz("Asia/Kolkata", "hour", 3, 15), &tz("Asia/Kolkata", "minute", 3, 15))', [21, 45]],
    ['&array(&try_json("{"), &try_b64decode("!"), &try_urldecode("%"))', [null, null, null]],
    ['&array(&try_get(.n, "a"), &try_substr("a", 0, 5), &try_json("1"))', [null, null, 1]],
    ['&include("page.html")', "<p>hi</p>"],
  ])("%s", (text, expected) => expect(evaluate(text)).toEqual({ ...input, out: expected }));

  test.each([
    ["&json(.user.name)", "&json on line 1: the text is not JSON"],
    ['&json("1e999")', "not finite"],
    ['&json(&concat(&repeat("[", 5000), &repeat("]", 5000)))', "nested over 128"],
    ['&b64decode("a*b=")', "not base64"],
    ['&urldecode("%E0")', "bad % escape"],
    ["&sha256(.absent)", "missing"],
    ['&object("a")', "no value"],
    ['&get(.n, "a")', "object or array"],
    ['&set(.user, "tags.99999999", 1)', "index is over 9999"],
    ["&len(1)", "expected text"],
    ['&join("a", ",")', "expected an array"],
    ['&substr("abc", 2, 9)', "outside the text"],
    ['&repeat("ab", 999999999999)', "over 8388608 characters"],
    ['&pad("a", 999999999999, " ")', "over 8388608 characters"],
    ["&div(1, 0)", "not a finite number"],
    ["&mod(1, 0)", "not a finite number"],
    ['&add("0x10", 1)', "expected a number"],
    ["&add(.absent, 1)", "expected a number"],
    ["&add(1)", "takes 2 arguments"],
    ['&now("later")', "the format must be"],
    ['&tz(.user.name, "hour", 9)', "unknown time zone"],
    ['&tz("UTC", "hour", 24)', "outside 0:00"],
    ["&constructor()", "unknown function &constructor"],
    ["&try_json(&div(1, 0))", "&div on line 1"],
  ])("%s fails without quoting data", (text, message) => {
    const envelope = evaluate(text);
    expect(envelope).toEqual({ ...input, error: { message: expect.stringContaining(message) } });
    expect(JSON.stringify(envelope.error)).not.toContain("ana");
  });

  test("&tz uses the offset at the time asked for on a day when the clocks change", () => {
    const rule = 'EMIT .out = &array(&tz("Europe/Paris", "hour", 1), &tz("Europe/Paris", "hour", 9))';
    expect(run(rule, {}, { now: () => Date.UTC(2026, 2, 28, 23, 30) }).envelope.out).toEqual([0, 7]);
  });
});

describe("a condition", () => {
  test.each<[string, Json | undefined, boolean]>([
    ["*", undefined, true],
    ['.v == ""', undefined, true],
    ['.v == ""', null, true],
    [".v == null", "", true],
    [".v != null", 0, true],
    ['.v == "12"', 12, true],
    ['.v == "true"', true, true],
    ['.v == "[1]"', [1], true],
    ['.v < "b"', "a", true],
    ['.v > "\uFFFD"', "😀", true],
    ['.v == b64"a"', "YQ==", true],
    ...[true, 2, -0.5, "true", "t", "1"].map((v): [string, Json, boolean] => [".v == true", v, true]),
    ...[undefined, null, 0, "yes", "2", {}].map((v): [string, Json | undefined, boolean] => [".v == false", v, true]),
    [".v == 3", 3.9, true],
    [".v == -3", "-3.9", true],
    [".v == 0", "three", true],
    [".v == 0", undefined, true],
    [".v > 3", 3.9, false],
    [".v > 3.0", 3.9, true],
    [".v == 3.5", "3.5", true],
    [".v <= 3, .v >= 3", 3, true],
    [".v < 3", 3, false],
    [".v =~ /^a\\/\\d+$/", "a/12", true],
    [".v =~ /(?i)B/", "abc", true],
    [".v !~ /b/", "abc", false],
    [".v =~ /^$/", undefined, true],
    [".v =~ /^(a+)+$/", `${"a".repeat(5000)}!`, false],
    [".v == &add(1, &mul(2, 3))", "7", true],
    ['.v >= &tz("Europe/Paris", "hour", 9)', 7, true],
    [".v == 1 || .v == 2 && .v == 3", 1, true],
    [".v == 1 || .v == 2, .v == 3", 1, true],
    ["(.v == 1 || .v == 2) && .v == 3", 1, false],
    ["!.v == 1 && .v == 2", 1, false],
    ["!(.v == 1 && .v == 2)", 1, true],
    [".v != &div(1, 0)", 1, false],
    ["!(.v == &div(1, 0))", 1, false],
  ])("%s (case %#)", (condition, v, expected) => {
    const { envelope } = run(`WHEN ${condition} EMIT .hit = true`, v === undefined ? {} : { v });
    expect(envelope).toEqual({ v, hit: expected || undefined });
  });
});
