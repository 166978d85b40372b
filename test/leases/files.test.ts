import { beforeAll, describe, expect, test } from "vitest";
import { sourceKinds } from "../../src/features/leases/kinds.js";
import { compileStack, formatProblem, lintStacks } from "../../src/stacks/index.js";
import { declaredTenant, principal, refused } from "../access/declared-tenant.js";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { sourceFile } from "./leasing.js";

const source = sourceFile({ group: "orders_rw", pull: "reviewed" });
const api = { "SOURCES/db.yaml": source, "SANDBOXES/app.yaml": "env:\n  URL: lease:db\n" };
const lint = (files, others) =>
  lintStacks({ api: { ...api, ...files }, ...others }, new Map(), { sourceKinds }).map(formatProblem);

describe("a source's file", () => {
  test("gives no lease to anyone unless it has a pull policy, and keeps a group's name as typed", () => {
    const { stack, problems } = compileStack("api", {
      "SOURCES/db.yml": "postgres:\n  manager: secret:M\n  member_of: 007\n",
    });
    expect(problems).toEqual([]);
    expect(stack.sources.get("db")).toMatchObject({
      kind: "postgres",
      pull: "none",
      manager: "M",
      settings: { member_of: "007" },
    });
  });

  test.each([
    ["no kind", "pull: any\n", /db.yaml:1:1: .*one kind of source/],
    ["an unknown kind", "mysql:\n  manager: secret:M\n", /db.yaml:\d:\d: .*the kinds are postgres/],
    ["a setting that is not indented", "postgres:\n  manager: secret:M\nmember_of: rw\n", /db.yaml:3:\d+: .*indented/],
    ["no group", "postgres:\n  manager: secret:M\n", /member_of/],
    ["a group that PostgreSQL would cut short", sourceFile({ group: "é".repeat(32) }), /db.yaml:3:\d+: .*63 bytes/],
    ["a bad policy", sourceFile({ group: "rw", pull: "yes" }), /db.yaml:4:\d+: .*none, reviewed or any/],
    [
      "a URL as its manager",
      "postgres:\n  manager: postgres://m:hunter2@db/x\n  member_of: rw\n",
      /db.yaml:2:\d+: .*secret:NAME/,
    ],
  ])("with %s is an error", (_mistake, text, message) => {
    const problems = lint({ "SOURCES/db.yaml": text });
    expect(problems).toEqual([expect.stringMatching(message)]);
    expect(problems.join()).not.toContain("hunter2");
  });

  test("does not stop a stored stack that had a folder of that name for something else", () => {
    expect(compileStack("api", { "SOURCES/list.yaml": "- a\n- b\n" }).stack.error).toBeUndefined();
  });
});

describe("a sandbox", () => {
  test("takes leases only from its own stack's sources", () => {
    expect(lint({}, { web: { "SANDBOXES/app.yaml": api["SANDBOXES/app.yaml"] } })).toEqual([
      expect.stringMatching(/^web\/SANDBOXES\/app.yaml:2:3: error: the stack web has no source db/),
    ]);
  });

  test.each([
    "env:\n  A: secret:MANAGER_URL\n",
    "files:\n  a.txt: secret:MANAGER_URL\n",
    'network:\n  https://api.example.com:\n    secret: secret:MANAGER_URL\n    allow: ["GET /"]\n',
  ])("of any stack cannot name a manager: %j", (text) => {
    const problems = lint({ "SANDBOXES/own.yaml": text }, { web: { "SANDBOXES/other.yaml": text } });
    expect(problems).toEqual(
      Array(2).fill(expect.stringContaining("error: MANAGER_URL is the manager of api/SOURCES/db.yaml")),
    );
  });

  test("cannot fill one variable with a lease and a value", () => {
    expect(lint({ "SANDBOXES/app.yaml": "env:\n  URL: lease:db\nvalues:\n  URL: x\n" })).toEqual([
      expect.stringContaining("under env too"),
    ]);
  });
});

describe("sources and access", () => {
  let node;
  beforeAll(async () => {
    node = await startNode();
  });
  const access = `principals:\n  ${principal}:\n    sandboxes: [app]\n    actors: [{ person: ana, node_class: reviewed }]\neditors: [{ person: ana }]\n`;
  const declared = { ...api, "ACCESS.yaml": access };

  test("a plan says what a source gives, and who gains or loses its lease", async () => {
    const { client } = await declaredTenant(node);
    const plan = (files) => client.call("stack/plan", { stacks: { api: files } });
    const first = await plan(declared);
    expect(first.changes).toContainEqual(expect.objectContaining({ action: "gain", who: "ana", leases: ["db"] }));
    expect(first.changes.map(({ text }) => text)).toContain(
      "the source db of api is new, and gives a PostgreSQL role in orders_rw, made with MANAGER_URL, with the pull policy reviewed",
    );
    expect(first.warnings).toEqual([expect.stringContaining("txco secrets set MANAGER_URL --stack api")]);

    await client.call("stack/apply", { stacks: { api: declared } });
    const { changes } = await plan({ ...declared, "SOURCES/db.yaml": sourceFile({ group: "admins", pull: "" }) });
    expect(changes.map(({ text }) => text)).toEqual([
      `ana loses the lease db as ${principal}, through a pull policy`,
      expect.stringMatching(/^whoever takes the lease db of api gains a PostgreSQL role in admins/),
      expect.stringMatching(/now gives a PostgreSQL role in admins.*; it gave a PostgreSQL role in orders_rw/),
      "the stack api changes: SOURCES/db.yaml",
    ]);
  });

  test("an export declares a lease that was granted by hand", async () => {
    const { client } = await declaredTenant(node);
    await client.call("stack/apply", { stacks: { api } });
    await client.call("principal/create", { principal }, { stack: "api" });
    await client.call("grant/put", { principal, kind: "lease", name: "db" }, { stack: "api" });
    const { stacks, declared: added, left_out } = await client.call("access/export", {});
    expect([stacks, left_out]).toEqual([{ api }, []]);
    expect((await client.call("stack/plan", { stacks: { api: { ...api, ...added.api } } })).changes).toEqual([]);
  });

  test("an editor cannot set a manager", async () => {
    const { client, name } = await declaredTenant(node);
    await client.call("stack/apply", { stacks: { api: declared } });
    const editor = node.clientFor({
      tenant: name,
      token: (await client.call("token/create", { person: "ana" })).token,
    });
    await setSecret(editor, "OTHER", "a value", { stack: "api" });
    await refused(setSecret(editor, "MANAGER_URL", "a value", { stack: "api" }), "forbidden", "is the manager of");
  });

  test("a rule cannot send a manager anywhere", async () => {
    const { client, events } = await declaredTenant(node);
    const rule = `WITH secrets.headers.authorization.secret = "MANAGER_URL"\nEXEC "${node.url}/healthz"`;
    await client.call("stack/apply", { stacks: { api: { ...api, "1/send.txcl": rule } } });
    await setSecret(client, "MANAGER_URL", "a long enough value", { stack: "api" });
    const answer = await client
      .call("stack/dispatch", { stack: "api" }, { stack: "api" })
      .catch(({ message }) => message);
    expect(JSON.stringify(answer)).toContain("a manager is never handed over");
    expect(await events("SecretUsed")).toEqual([]);
  });
});
