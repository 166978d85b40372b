import { subscribe } from "node:diagnostics_channel";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { atOnce, jsonPieces, jsonSliceCharacters, parsingJson } from "../../src/rules/index.js";
import { parseParams } from "../../src/runtime/op.js";
import { innerSchemas, itemsPerRequestMax } from "../../src/runtime/sizes.js";
import { knownOps } from "../../src/server/rule-ops.js";
import { startNode } from "../support/chassis.js";
import { fails, newTenant, times } from "../support/tenant.js";

let node;
const bodies = new Map();
beforeAll(async () => {
  subscribe("fastify.initialization", ({ fastify }) =>
    fastify.addHook("onRoute", ({ url, schema }) => schema?.body && bodies.set(url, schema.body)),
  );
  node = await startNode();
});

/** For each list and map that a schema looks into: its path, and an input that holds `make(kind)` there. */
function* placesIn(schema, make, path = "") {
  const { def } = schema._zod;
  const within = function* (inner, key, wrap) {
    for (const [below, input] of placesIn(inner, make, `${path}.${key}`)) yield [below, wrap(input)];
  };
  if (["array", "tuple", "record"].includes(def.type) || def.catchall) yield [path, make(def.type)];
  if (def.type === "array") yield* within(def.element, 0, (input) => [input]);
  if (def.type === "record") yield* within(def.valueType, "key", (key) => ({ key }));
  for (const [key, inner] of Object.entries(def.shape ?? {})) yield* within(inner, key, (input) => ({ [key]: input }));
  for (const inner of innerSchemas(def)) yield* placesIn(inner, make, path);
  // These would hold items that the check of sizes knows nothing of.
  expect(["map", "set", "promise"], path).not.toContain(def.type);
}

test("every op and route refuses an overlong list or map before it looks at one item", () => {
  let looks = 0;
  const watched = (target) =>
    new Proxy(target, {
      get(_, key) {
        if (/^\d+$/.test(String(key))) looks += 1;
        return target[key];
      },
    });
  const list = Array(itemsPerRequestMax + 1).fill("x");
  const [longList, longMap] = [watched(list), watched({ ...list })];
  const make = (type) => (type === "array" || type === "tuple" ? longList : longMap);
  const schemas = [...bodies, ...[...knownOps].map(([name, { params }]) => [name, params])];
  const places = schemas.flatMap(([name, schema]) => [...placesIn(schema, make, name)].map((at) => [schema, ...at]));
  expect(places.map(([, path]) => path)).toEqual(
    expect.arrayContaining([
      "/v1/open.sandboxes",
      "/v1/tenants/:tenant/ops/stack/apply.stacks.key",
      "workspace://.env",
    ]),
  );
  for (const [schema, path, input] of places) {
    expect(() => parseParams(schema, input), path).toThrow(expect.objectContaining({ code: "invalid_arg" }));
    expect(looks, path).toBe(0);
  }
});

test("the refusal names the field and its limit, and lists that are each short enough count together", async () => {
  const tenant = await newTenant(node);
  const invalid = "txco_delegate_invalid_arg";
  await fails(tenant.mint({ allow: Array(400_000).fill(0) }), invalid, "allow: must be smaller");
  await fails(tenant.mint({ opens: Array(1000).fill(0) }), invalid, "opens: must have at most");
  const files = Object.fromEntries(times(1000, (index) => [index, ""]));
  const stacks = Object.fromEntries(times(31, (index) => [`s${index}`, files]));
  await fails(tenant.call("stack/plan", { stacks }), "txco_stack_invalid_arg", `at most ${itemsPerRequestMax} items`);
  await fails(tenant.call("stack/plan", Array(700_000).fill(0)), "txco_stack_invalid_arg", "keys and values");
});

describe("JSON that is read and written in slices", () => {
  const long = "x".repeat(jsonSliceCharacters);
  const key = fc.constantFrom("a", "b", "7", "__proto__", '"],{:\\');
  const { value: text } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("1", "null", '"\\\\"', '"\\"],"', `"${long}"`, `${" ".repeat(long.length)}true`),
      fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items.join(" ,")} ]`),
      fc
        .array(fc.tuple(key, tie("value")), { maxLength: 4 })
        .map((fields) => `{${fields.map(([name, value]) => `${JSON.stringify(name)}: ${value}`).join(",")}}`),
    ),
  }));
  const outcome = (parse) => {
    try {
      return JSON.stringify(parse());
    } catch (error) {
      return error.name;
    }
  };

  test("is what JSON.parse makes of it, whether or not a mark was added or lost", () => {
    const damage = fc.tuple(fc.nat(), fc.constantFrom("", ",", ",,", "]", "[", "}", "{", ":", '"', "[]", "-"));
    fc.assert(
      fc.property(text, fc.option(damage, { freq: 3, nil: [] }), fc.boolean(), (whole, [place, mark], keeps) => {
        const marks = [...whole.matchAll(/[[\]{},:]/g)];
        const at = marks[place % marks.length]?.index;
        const given = at === undefined ? whole : whole.slice(0, at) + mark + whole.slice(keeps ? at : at + 1);
        return outcome(() => atOnce(parsingJson(given))) === outcome(() => JSON.parse(given));
      }),
      { seed: 1, numRuns: 1500 },
    );
  });

  test("is what JSON.stringify makes of it, in many pieces", () => {
    const rows = times(5000, (index) => ({ index, absent: undefined, text: `"${index}`, list: [undefined, [], {}] }));
    const value = { absent: undefined, rows, nested: [{ rows }, 1], last: long.repeat(20) };
    const pieces = [...jsonPieces(value)];
    expect(pieces.join("")).toBe(JSON.stringify(value));
    expect(pieces.length).toBeGreaterThan(10);
  });
});
