import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { fails, newTenant } from "../support/tenant.js";

const node = await startNode();

/** Stores a stack as an earlier release, whose rule language took these files, would have. */
async function plantStack(tenant, name, files) {
  const stored = (text) => ({ type: "StackFileStored", data: { hash: hash("sha256", text), part: 0, parts: 1, text } });
  const manifest = JSON.stringify(
    Object.fromEntries(Object.entries(files).map(([path, text]) => [path, hash("sha256", text)])),
  );
  const activated = {
    type: "StacksActivated",
    data: { stacks: [{ name, version: 9, manifest: hash("sha256", manifest) }], removed: [] },
  };
  const { ledger } = await node.chassis.tenants.get(tenant.name);
  await ledger.submit(ledger.ownCaller(), () => ({
    events: [...[...Object.values(files), manifest].map(stored), activated],
    answer() {},
  }));
}

const broken = { "100/deny.txcl": "WHEN EMIT ((", "200/fine.txcl": "EMIT .seen = true" };

test.each([
  ["_grant", {}],
  ["_grant/more", { _grant: { "1/jump.txcl": 'EMIT @goto = "_grant/more/100"' } }],
])("a stored %s that no longer compiles refuses, and says which file", async (name, stacks) => {
  const tenant = await newTenant(node, { stacks });
  await plantStack(tenant, name, broken);
  expect(await tenant.refusal((await tenant.mintToken()).token)).toBe("rule_error");
  const [{ position }] = await tenant.events("SandboxRefused");
  expect((await tenant.client.call("audit/explain", { position })).items[0].summary).toContain(
    `${name}/100/deny.txcl:1:`,
  );
  expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
});

test("no other stack runs without such a file, nor a slot that falls back to it, and the rest go on", async () => {
  const tenant = await newTenant(node, {
    stacks: { "app/canary": { "1/a.txcl": "EMIT .a = 1" }, other: { "1/a.txcl": "EMIT .a = 1" } },
  });
  await plantStack(tenant, "app", broken);
  const dispatch = (stack) => tenant.client.call("stack/dispatch", { stack });
  for (const stack of ["app", "app/canary"]) await fails(dispatch(stack), "txco_stack_run_failed", "app/100/deny.txcl");
  expect(await dispatch("other")).toMatchObject({ a: 1 });
});
