import { beforeAll, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { releaseTenant } from "../support/rule-ops.js";

let tenant;
beforeAll(async () => {
  tenant = await releaseTenant(await startNode());
});

async function mint(options) {
  const rule = `EXEC "txco://delegate/mint" WITH principal = "service:release", allow = "github", run = .id, ${options}`;
  return (await tenant.run(rule, { input: { id: 42 } }))._delegate;
}

test("a rule may name a run by a number, and a missing path leaves a plain option at its default", async () => {
  const grant = await mint("workspace = .missing, node_class = .missing");
  expect(grant).toMatchObject({ run: "42", node_class: "unreviewed", live: true });
  expect(grant).not.toHaveProperty("workspace");
});

test.each(["parent", "ttl", "budget", "generation"])("a missing path for %s is invalid_arg", async (option) => {
  const error = { code: "txco_delegate_invalid_arg", message: expect.stringContaining(option) };
  expect(await mint(`${option} = .missing`)).toEqual({ error });
});
