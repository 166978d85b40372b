import { setImmediate as nextTurn } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { compiledAlready } from "../../src/commands/stacks/catalogue.js";
import { runStack } from "../../src/rules/index.js";
import { inSlices } from "../../src/runtime/pace.js";
import { compileStack } from "../../src/stacks/index.js";
import { startNode } from "../support/chassis.js";
import { fails, newTenant, patience, times } from "../support/tenant.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const longRule = (lines, mark = 0) => times(lines, (index) => `EMIT .a${index % 50} = ${mark + index}\n`).join("");
/** It takes many seconds to compile, so a test that waits for it all has failed. */
const huge = { big: Object.fromEntries(times(60, (index) => [`1/${index}.txcl`, longRule(12_000, index)])) };

test("many long jobs share one slice of each turn, and each gets its own in order", async () => {
  const slices = [];
  let turn = 0;
  function* job(name) {
    for (let slice = 0; slice < 3; slice++) {
      slices.push({ name, turn });
      for (const until = performance.now() + 10; performance.now() < until; );
      yield;
    }
  }
  const jobs = Promise.all(times(8, (name) => inSlices(job(name))));
  while (slices.length < 24) turn = await nextTurn(turn + 1);
  await jobs;
  expect(Math.max(...times(turn + 1, (at) => slices.filter((each) => each.turn === at).length))).toBeLessThan(3);
  expect(new Set(slices.slice(0, 10).map(({ name }) => name)).size).toBe(8);
});

test.each([
  ["&len(&json(.text))", 100_000],
  ["&len(&try_json(.text))", 100_000],
  ["&len(&to_json(.list))", 300_001],
  ['&len(&join(.list, "-"))', 299_999],
])("one rule pauses inside %s", (value, expected) => {
  const { stack } = compileStack("app", { "1/a.txcl": `EMIT .n = ${value}` });
  const list = times(100_000, () => ({}));
  const steps = runStack({ stacks: () => stack, stack: "app", envelope: { list, text: JSON.stringify(list) } });
  let [step, pauses] = [steps.next(), 0];
  for (; !step.done; step = steps.next([])) pauses += 1;
  expect(step.value.envelope.n).toBe(expected);
  expect(pauses).toBeGreaterThan(8);
});

describe("files that are parsed in a thread", () => {
  const values = `values:\n${times(600, (index) => `  NAME_${index}: some plain value ${index}\n`).join("")}`;
  const rule = `WHEN .id =~ /^[0-9]{3}$/\n${longRule(1000)}EMIT .page = &include("page.txt")`;

  test("compile to what they would have anyway", async () => {
    const tenant = await newTenant(node);
    const files = { "1/a.txcl": rule, "page.txt": "hello", "SANDBOXES/many.yaml": values };
    const { stacks } = await tenant.call("stack/apply", { stacks: { app: files } });
    expect(compiledAlready(stacks[0]).stack.sandboxes).toEqual(compileStack("app", files).stack.sandboxes);
    const answer = await tenant.call("stack/dispatch", { stack: "app", input: { id: "123" } });
    expect(answer).toMatchObject({ a49: 999, page: "hello" });
  });

  test.each(["stack/plan", "audit/backtest"])("have their mistakes placed by %s", async (op) => {
    const tenant = await newTenant(node);
    const stacks = { app: { "1/a.txcl": `${longRule(1000)}EMIT .b = = 1` } };
    await fails(tenant.call(op, { stacks }), `txco_${op.split("/")[0]}_invalid_arg`, "app/1/a.txcl:1001:");
  });
});

describe("a backtest or a plan", () => {
  const begun = (tenant, count) =>
    expect.poll(async () => (await tenant.events("AuditQueried")).length, patience).toBe(count);

  test("stops when its credential is revoked", async () => {
    const tenant = await newTenant(node);
    const { id, client } = await tenant.credential({ role: "auditor" });
    const asked = ["audit/backtest", "stack/plan"].map((op) =>
      fails(client.call(op, { stacks: huge }), `txco_${op.split("/")[0]}_unauthorized`),
    );
    await begun(tenant, 1);
    await tenant.call("token/revoke", { id });
    await Promise.all(asked);
  });

  test("leaves another tenant a slot, and frees its own at a hang-up", async () => {
    const [tenant, other] = [await newTenant(node), await newTenant(node)];
    const hangUp = new AbortController();
    const asked = times(2, () => tenant.client.call("audit/backtest", { stacks: huge }, hangUp).catch(() => {}));
    await begun(tenant, 2);
    await expect.poll(() => tenant.call("audit/replay").catch(({ code }) => code), patience).toMatch(/unavailable/);
    expect(await other.call("audit/replay")).toMatchObject({ mismatched: 0 });
    hangUp.abort();
    await Promise.all(asked);
    const replay = () => tenant.call("audit/replay").catch(({ code }) => code);
    await expect.poll(replay, { ...patience, interval: 200 }).toMatchObject({ mismatched: 0 });
  });

  test("stops when the node does", async () => {
    const own = await startNode();
    const tenant = await newTenant(own);
    const asked = fails(tenant.call("audit/backtest", { stacks: huge }), "txco_audit_unavailable", "shutting down");
    await begun(tenant, 1);
    await own.stop();
    await asked;
  });
});
