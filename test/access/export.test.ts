import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { newTenant, typesOf } from "../support/tenant.js";

const node = await startNode();

async function setUpByHand(files) {
  const tenant = await newTenant(node, { files: { "0100/hello.txcl": 'EMIT .hello = "world"\n', ...files } });
  const cwd = scratch();
  const options = { cwd, env: { TXCO_TENANT: tenant.name } };
  const hold = async (principal, names, stack = "release") => {
    await tenant.call("principal/create", { principal }, stack);
    for (const name of names) await tenant.call("grant/put", { principal, kind: "secret", name }, stack);
  };
  return {
    ...tenant,
    cwd,
    hold,
    cli: (...args) => node.cli(args, options),
    json: (...args) => node.json(args, options),
    read: (path) => readFileSync(join(cwd, path), "utf8"),
  };
}

test("plan shows no change after an export, and applying it changes no access", async () => {
  const { client, cli, hold, read, appendedBy } = await setUpByHand();
  await hold("service:reports", ["DB_DSN"]);
  await setSecret(client, "OWN", "the stack's own value", { stack: "release", pull: "reviewed" });
  await setSecret(client, "CLOSED", "nobody may pull this");

  expect((await cli("access", "export", "OPS")).stdout).toContain("Wrote OPS/release/0100/hello.txcl.");
  expect(read("OPS/release/ACCESS.yaml")).toBe(`principals:
  service:release:
    sandboxes: [db, github]
  service:reports:
    sandboxes: [db]
pull:
  OWN: reviewed
`);
  expect(read("OPS/TENANT.yaml")).toBe("pull:\n  CLOSED: none\n  DB_DSN: any\n  GITHUB_PAT: any\n");
  expect(await cli("plan", "--check", "--prune")).toMatchObject({ code: 0 });
  const appended = typesOf(await appendedBy(() => cli("apply")));
  expect(appended.filter((type) => type !== "StackFileStored")).toEqual(["StacksActivated"]);
});

test("it lists and leaves out what no file can say", async () => {
  const { client, json, hold, read } = await setUpByHand();
  await hold("service:odd", ["DB_DSN", "SPARE"]);
  await hold("service:homeless", ["DB_DSN"], "nowhere");
  await setSecret(client, "LOST", "a value of no stack", { stack: "nowhere" });

  expect((await json("access", "export", "OPS")).left_out).toEqual([
    { principal: "service:homeless", why: "its stack nowhere has no files in effect" },
    { principal: "service:odd", why: expect.stringContaining("it holds the secret SPARE") },
    { secret: "LOST", why: expect.stringContaining("stack:nowhere") },
  ]);
  expect(read("OPS/release/ACCESS.yaml")).not.toContain("odd");
  expect((await json("plan")).changes).toEqual([]);
});

test("it leaves out a principal whose grant has a verb that no sandbox needs", async () => {
  const { call, hold, json } = await setUpByHand();
  const principal = "service:both";
  await hold(principal, []);
  await call("grant/put", { principal, kind: "secret", name: "DB_DSN", verbs: ["release", "use"] }, "release");
  expect((await json("access", "export", "OPS")).left_out).toEqual([
    { principal, why: expect.stringContaining("the use of the secret DB_DSN") },
  ]);
  expect((await json("plan")).changes).toEqual([]);
});

test("it adds to a file that is in effect, and loses no edit that is not", async () => {
  const declared = "# Ours.\nprincipals:\n  service:mine: { sandboxes: [db] } # For reports.\n";
  const { cli, cwd, read } = await setUpByHand({ "ACCESS.yaml": declared });
  const rule = 'EMIT .hello = "draft"\n';
  writeFiles(cwd, { "OPS/release/ACCESS.yaml": `${declared}# A draft.\n`, "OPS/release/0100/hello.txcl": rule });
  expect(await cli("access", "export", ".")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing was written: OPS/release/ACCESS.yaml is not what is in effect"),
  });

  writeFiles(cwd, { "OPS/release/ACCESS.yaml": declared });
  expect((await cli("access", "export", ".")).stdout).toContain("Kept OPS/release/0100/hello.txcl");
  expect(read("OPS/release/0100/hello.txcl")).toBe(rule);
  expect(read("OPS/release/ACCESS.yaml")).toMatch(/^# Ours\.\n.*# For reports\.\n {2}service:release:/s);
});
