import { describe, expect, test } from "vitest";
import { withoutReservedFields } from "../../src/rules/index.js";
import { run } from "./support.js";

const op = 'EXEC "txco://some/op"';

describe("a scope", () => {
  test("shows its rules one envelope, and merges their outputs in file-name order", () => {
    const files = {
      "app/10/a": 'EMIT .o.a = 1, .list = ["a"], .last = "a"',
      "app/10/b": 'EMIT .o.b = .o.a, .list = ["b"], .last = "b"',
      "app/9/z": 'EMIT .list = ["z"]',
    };
    expect(run(files).envelope).toEqual({ o: { a: 1, b: null }, list: ["z", "a", "b"], last: "b" });
  });

  test("merging into one copy of a shared object leaves the other alone", () => {
    const files = {
      "app/1/a": "EMIT .p = .o, .q = .o",
      "app/1/b": "EMIT .p.b = 1",
      "app/1/c": "EMIT .p.c = 1, .o.c = 1",
    };
    expect(run(files, { o: {} }).envelope).toEqual({ o: { c: 1 }, p: { b: 1, c: 1 }, q: {} });
  });

  test("yields its op calls together", () => {
    const { batches } = run({ "app/1/a": op, "app/1/b": 'EXEC "txco://noop"', "app/1/c": op, "app/2/d": op });
    expect(batches.map((batch) => batch.map(({ rule }) => rule.file))).toEqual([["a", "c"], ["d"]]);
  });

  test("runs only the highest positive PRIORITY that matches, the first file on a tie", () => {
    const files = { "app/1/a": "", "app/1/b": "PRIORITY 2", "app/1/c": "PRIORITY 2", "app/1/d": "PRIORITY 1" };
    const unmatched = { "app/1/e": "WHEN .x == 1 PRIORITY 9", "app/2/f": "PRIORITY -1", "app/2/g": "" };
    expect(run({ ...files, ...unmatched }).order).toEqual(["app/1/b", "app/2/f", "app/2/g"]);
  });
});

describe("a rule", () => {
  test("SET shapes only its own input", () => {
    const { calls, envelope } = run(`SET .a = 2, .b = .a ${op} WITH x = .b EMIT .seen = .a`, { a: 1 });
    expect(calls).toMatchObject([{ input: { a: 2, b: 2 }, params: { x: 2 } }]);
    expect(envelope).toEqual({ a: 1, seen: 2 });
  });

  test("SET after SELECT also fills absent envelope fields", () => {
    const { calls, envelope } = run(`SELECT * SET .a = 2, .b = 3 ${op}`, { a: 1, list: [1] });
    expect(calls[0]!.input).toEqual({ a: 2, b: 3, list: [1] });
    expect(envelope).toEqual({ a: 1, b: 3, list: [1] });
  });

  test("SELECT narrows the op's input and writes its selections, while WITH reads everything", () => {
    const input = { list: [1], empty: "", zero: 0, other: "o", _txc: { src: "http", rid: "r" } };
    const selections = '.list, @src, .empty AS .e DEFAULT "d", .zero AS .z DEFAULT 9, .absent AS .m.n';
    const { calls, envelope } = run(`SELECT ${selections} ${op} WITH other = .other`, input);
    const written = { e: "d", z: 0, m: { n: "" } };
    expect(calls[0]!.input).toEqual({ list: [1], _txc: { src: "http" }, ...written });
    expect(calls[0]!.params).toEqual({ other: "o" });
    expect(envelope).toEqual({ ...input, ...written });
  });

  test("dotted WITH keys nest, and repeated WITH and EMIT clauses combine", () => {
    const { calls, envelope } = run(`WITH a.b = 1 EMIT .x = 1 ${op} WITH a."c.d" = 2 EMIT .y.1 = .x`);
    expect(calls[0]!.params).toEqual({ a: { b: 1, "c.d": 2 } });
    expect(envelope).toEqual({ x: 1, y: [null, 1] });
  });

  test("EMIT reads the op's output, then the input, and overlays the output", () => {
    const answer = () => ({ value: { a: "op", list: [1] } });
    const { envelope } = run(`${op} EMIT .x = .a, .y = .b, .list = [2]`, { a: "in", b: "in" }, { op: answer });
    expect(envelope).toEqual({ a: "op", b: "in", x: "op", y: "in", list: [2] });
  });

  test("an op's result replaces what was at its into, for EMIT too", () => {
    const answer = () => ({ value: { list: [2] }, into: "_r" });
    const { envelope } = run(`${op} EMIT .id = ._r.id, ._r.n = 1`, { _r: { id: "old", list: [1] } }, { op: answer });
    expect(envelope).toEqual({ _r: { list: [2], n: 1 }, id: null });
  });

  test("its own into outranks the op's default, and a failed op is data", () => {
    const answer = () => ({ value: {}, into: "_r", also: { workspace: { error: "e" } }, failed: true });
    const result = run(`${op} WITH into = "a.1" EMIT .e = .workspace.error`, { a: [1, 2, 3] }, { op: answer });
    expect(result.envelope).toEqual({ a: [1, {}, 3], workspace: { error: "e" }, e: "e" });
    expect(result.fired).toEqual([["app/0/a", "txco://some/op", "the op failed"]]);
  });

  test.each(["WITH x = &div(1, 0)", "WITH into = 5"])("%s stops it before its op, and the run goes on", (clause) => {
    const result = run({ "app/1/a": `SELECT .q ${op} ${clause} EMIT .a = 1`, "app/2/b": "EMIT .b = 1" });
    expect(result.calls).toEqual([]);
    expect(result.envelope).toEqual({ error: { message: result.fired[0]![2] }, b: 1 });
  });

  test("a failing EMIT writes nothing, but keeps the answer of the op that already ran", () => {
    const { envelope } = run(`${op} EMIT .a = 1, .b = &div(1, 0)`, {}, { op: () => ({ value: 1, into: "_r" }) });
    expect(envelope).toEqual({ _r: 1, error: { message: expect.stringContaining("&div") } });
  });

  test.each(["EMIT .a = &now()", "WHEN .a == &uuid()", "EMIT .a = &try_json(&uuid())"])(
    "%s lets the caller's exception through",
    (text) => {
      const fail = () => {
        throw new RangeError("mine");
      };
      expect(() => run(text, {}, { now: fail, uuid: fail })).toThrow(new RangeError("mine"));
    },
  );
});

describe("the order of scopes", () => {
  const later = { "app/20/b": "", "app/30/c": "", "other/5/d": "", "other/50/e": "" };

  test.each([
    ["EMIT @halt = true", []],
    ["EMIT @halt = false", ["app/20/b", "app/30/c"]],
    ['EMIT @halt = true, @goto = "30"', []],
    ['EMIT @goto = "21"', ["app/30/c"]],
    ["EMIT @goto = 30", ["app/30/c"]],
    ['EMIT @goto = "0030_LAST"', ["app/30/c"]],
    ['EMIT @goto = "31"', []],
    ['EMIT @goto = "other/6"', ["other/50/e"]],
  ])("after %s", (text, rest) => {
    const { order, envelope, failure } = run({ "app/10/a": text, "app/10/sibling": "", ...later });
    expect({ order, failure }).toEqual({ order: ["app/10/a", "app/10/sibling", ...rest] });
    expect(envelope).not.toHaveProperty("_txc.goto");
  });

  test.each(["absent/1", "nonsense"])("a goto to %s fails without quoting it", (target) => {
    const { failure } = run("EMIT @goto = .to", { to: target });
    expect(failure).toEqual({ kind: "error", message: expect.not.stringContaining(target) });
  });

  test("a run may start at a later scope", () => {
    expect(run(later, {}, { scope: 25 }).order).toEqual(["app/30/c"]);
  });

  test("a run enters at most 500 scopes, and each visit has its own key", () => {
    const { failure, calls } = run(`${op} EMIT @goto = "0"`);
    expect(failure?.kind).toBe("loop");
    expect(new Set(calls.map(({ key }) => key)).size).toBe(500);
  });

  test("a canary falls back to its parent for the scopes that it lacks", () => {
    const files = { "web/1/a": op, "web/2/b": op, "web/canary/2/c": op, "web/canary/3/d": "", "web/4/e": "" };
    const { order, calls } = run(files, {}, { stack: "web/canary" });
    expect(order).toEqual(["web/1/a", "web/canary/2/c", "web/canary/3/d", "web/4/e"]);
    expect(calls[0]).toMatchObject({ rule: { stack: "web", scope: 1, file: "a" }, runningStack: "web/canary" });
  });

  test("txco://route goes to @route.to and clears it", () => {
    const { order, envelope } = run(
      { "app/10/a": 'EXEC "txco://route"', ...later },
      { _txc: { route: { to: "other/6" } } },
    );
    expect({ order, envelope }).toEqual({ order: ["app/10/a", "other/50/e"], envelope: { _txc: {} } });
  });

  test("in the boot stack, txco://route ends the run and leaves @route for the caller", () => {
    const files = {
      "_sys/boot/0/a": 'EXEC "txco://detect-tenant"',
      "_sys/boot/1/b": 'EXEC "txco://static" EMIT @route.to = "app/0"',
      "_sys/boot/2/c": 'EXEC "txco://route"',
      "_sys/boot/3/d": "EMIT @web.res.status = 404",
    };
    const { envelope, calls } = run(files, {}, { stack: "_sys/boot" });
    expect({ envelope, calls }).toEqual({ envelope: { _txc: { route: { to: "app/0" } } }, calls: [] });
    expect(run('EXEC "txco://static"').calls).toHaveLength(1);
  });
});

describe("a protected fact", () => {
  const facts = { src: "grant", grant: { name: "KEY" } };
  const forged = { src: "x", grant: { name: "x" }, route: { to: "x/0" } };

  test.each([
    'EMIT @grant.name = "x", @route.to = "x/0", ."_txc".src = "x"',
    "EMIT ._txc = .forged, @grant = .forged.grant",
    "EMIT ._txc = 1, @grant = null, ._txc.0 = 1",
    'SET @src = "x", ._txc = .forged',
    'SELECT * SET @tenant = "x"',
    'SELECT ._txc, .forged AS ._txc, @tenant DEFAULT "x"',
    ...["_txc", "._txc.grant", "@grant.res", "@halt"].map((into) => `WITH into = "${into}"`),
  ])("is unchanged by %s, or by an op's answer", (text) => {
    const _txc = { ...forged, halt: true, grant: { res: { allow: true } } };
    const answer = () => ({ value: { _txc }, also: { _txc } });
    const { envelope, calls } = run(`${text} ${op} EMIT .seen = @src`, { _txc: facts, forged }, { op: answer });
    expect(envelope).toEqual({ _txc: facts, forged, seen: "grant" });
    expect(calls[0]!.input._txc).toEqual(facts);
  });

  test("stays when a whole-object write carries writable fields", () => {
    const { envelope } = run('EMIT @grant = &object("name", "x", "res", &object("allow", false))', { _txc: facts });
    expect(envelope._txc).toEqual({ src: "grant", grant: { name: "KEY", res: { allow: false } } });
  });

  test("cannot come from outside input", () => {
    expect(withoutReservedFields({ a: { _txc: 1 }, _txc: facts })).toEqual({ a: { _txc: 1 } });
  });
});

test("__proto__ and constructor are plain keys", () => {
  const files = {
    "app/1/a": `${op} EMIT .__proto__.b = 2, .constructor.prototype.c = 3`,
    "app/2/b": 'EMIT .o = &set(&object("__proto__", .__proto__), "__proto__.d", 4)',
  };
  const { envelope } = run(files, {}, { op: () => ({ value: JSON.parse('{"__proto__":{"a":1}}') }) });
  expect(JSON.stringify(envelope)).toBe(
    '{"__proto__":{"a":1,"b":2},"constructor":{"prototype":{"c":3}},"o":{"__proto__":{"a":1,"b":2,"d":4}}}',
  );
  expect(Object.keys(Object.prototype)).toEqual([]);
});

describe("growth", () => {
  test("a value that doubles by sharing runs out of budget", () => {
    const { failure } = run('EMIT .a = &object("l", .a, "r", .a), @goto = "0"', {}, { strict: true });
    expect(failure?.kind).toBe("too_costly");
  });

  test("an envelope may not pass its size limit, though a large field may be rewritten often", () => {
    const large = '&repeat("x", 4000000)';
    expect(run(`EMIT .a = &array(${large}), @goto = "0"`).failure?.message).toContain("the envelope is over");
    const { envelope, failure } = run(`WHEN .n < 10 EMIT .a = ${large}, .n = &add(.n, 1), @goto = "0"`, { n: 0 });
    expect([envelope.n, failure]).toEqual([10, undefined]);
  });

  test("one rule may read the largest request, but may not use the whole run's budget", () => {
    const body = Buffer.from(JSON.stringify(Array(500_000).fill(0))).toString("base64");
    expect(run("EMIT .n = &len(&json(&b64decode(.body)))", { body }).envelope.n).toBe(500_000);
    const { failure } = run("WHEN .text =~ /^[a-f]{20}$/", { text: body });
    expect(failure).toMatchObject({ kind: "too_costly", message: expect.stringContaining("for one rule") });
  });

  test.each(["WHEN .text =~ /^b/", "SET .a = &sha256(.text)", "EMIT .a = &sha256(.text)"])(
    "a run pauses between costly rules, even of one scope: %s",
    (rule) => {
      const files = Object.fromEntries([..."abcd"].map((name) => [`app/1/${name}`, rule]));
      const { batches, calls, failure } = run(files, { text: "a".repeat(2_000_000) });
      expect([calls, failure]).toEqual([[], undefined]);
      expect(batches.length).toBeGreaterThanOrEqual(3);
    },
  );

  test("an op's answer that is nested too deep fails its rule", () => {
    const value = JSON.parse(`${"[".repeat(200)}${"]".repeat(200)}`);
    expect(run(op, {}, { op: () => ({ value, into: "_r" }) }).envelope).toEqual({
      error: { message: expect.stringContaining("nested over 128") },
    });
  });
});
