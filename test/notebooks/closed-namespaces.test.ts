import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { fails, newTenant } from "../support/tenant.js";

const node = await startNode({ grantRefusalWindow: "0" });
const readHolds = 'EXEC "txco://notebook/read" WITH namespace = "holds", notebook = "lifted"';
const holding = { "1/read.txcl": readHolds, "2/hold.txcl": "WHEN ._notebook.count == 0 EMIT @grant.res.hold = true" };
const closing = { "NOTEBOOKS.yaml": "closed:\n  holds: [approvals]\n" };
const lift = { namespace: "holds", notebook: "lifted", type: "lift" };
const liftRule = {
  "1/lift.txcl": 'EXEC "txco://notebook/append" WITH namespace = "holds", notebook = "lifted", type = "lift"',
};

test("a held stack cannot lift its own hold in a closed namespace, and a listed one can", async () => {
  const tenant = await newTenant(node, { files: liftRule, stacks: { _grant: { ...holding, ...closing } } });
  const { token } = await tenant.mintToken();
  const held = await tenant.credential({ role: "stack", stack });
  await fails(held.client.call("notebook/append", lift), "txco_notebook_forbidden", "_grant/NOTEBOOKS.yaml");
  expect((await held.client.call("stack/dispatch", {}))._notebook.error.code).toBe("txco_notebook_forbidden");
  await fails(tenant.call("notebook/append", lift, "approvals/canary"), "txco_notebook_forbidden");
  expect(await tenant.refusal(token)).toBe("held");
  expect(await tenant.events("CredentialRefused")).toMatchObject([
    { data: { credential: held.id, op: "notebook/append" } },
  ]);

  for (const writer of ["approvals", "approvals/_mail", "_grant", null])
    await tenant.call("notebook/append", lift, writer);
  expect(await tenant.open(token)).toHaveProperty("GH_TOKEN");
  expect(await held.client.call("notebook/read", { namespace: "holds", notebook: "lifted" })).toMatchObject({
    count: 4,
  });
  expect(await held.client.call("notebook/append", { ...lift, namespace: "other" })).toMatchObject({ seq: 1 });
});

describe("txco lint", () => {
  async function lint(stacks) {
    const root = scratch();
    for (const [name, files] of Object.entries(stacks)) {
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(root, name, path)), { recursive: true });
        writeFileSync(join(root, name, path), text);
      }
    }
    return (await txco(["lint"], { cwd: root })).stderr;
  }

  test.each([
    ["an open namespace", { _grant: holding }, "_grant/1/read.txcl:1:34: warning: any stack can append"],
    [
      "its own, which is open too",
      { _grant: { "1/a.txcl": 'EXEC "txco://notebook/read" WITH notebook = "n"' } },
      'closed: { "_grant": [] }',
    ],
    [
      "a computed one",
      { _grant: { "1/a.txcl": 'EXEC "txco://notebook/read" WITH notebook = "n", namespace = @grant.stack' } },
      "name a closed one",
    ],
    ["an append that will be refused", { _grant: { ...holding, ...closing }, web: liftRule }, "holds is closed to web"],
    [
      "two stacks that close one namespace",
      { _grant: { ...holding, ...closing }, web: { ...liftRule, ...closing } },
      "error: the stack _grant already closes holds",
    ],
    [
      "a misspelt key",
      { _grant: { ...holding, "NOTEBOOKS.yaml": "close:\n  holds: []\n" } },
      "NOTEBOOKS.yaml:1:1: error",
    ],
    [
      "a misspelt file",
      { _grant: { ...holding, "notebooks.yml": closing["NOTEBOOKS.yaml"] } },
      "name it NOTEBOOKS.yaml",
    ],
  ])("points out %s", async (_what, stacks, message) => expect(await lint(stacks)).toContain(message));

  test("has nothing to say of a rule that reads a closed namespace", async () => {
    expect(await lint({ _grant: { ...holding, ...closing }, approvals: liftRule })).not.toMatch(/warning:|error:/);
  });
});
