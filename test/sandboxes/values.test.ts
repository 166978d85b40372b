import { describe, expect, test } from "vitest";
import { compileStack, formatProblem, lintStacks } from "../../src/stacks/index.js";
import { contentHash } from "../../src/stacks/manifest.js";
import { startNode } from "../support/chassis.js";
import { principal } from "../support/release.js";
import { releaseTenant } from "../support/rule-ops.js";
import { fails, newTenant, times, values } from "../support/tenant.js";

const node = await startNode({ allowLocalWorkspace: true, grant: true });
const path = "SANDBOXES/app.yaml";
const app = "env:\n  GH_TOKEN: secret:GITHUB_PAT\nvalues:\n  LOG_LEVEL: informative\n  WORKERS: 4\n";
const report = (text) =>
  lintStacks({ s: { [path]: text } }, new Map())
    .map(formatProblem)
    .join("\n");

describe("in the file", () => {
  test.each([
    ...["007", "no", "1.10", "null", "~", "true", "0x1F", "1e3", ".inf", "2026-01-01", "a#b", ""].map((t) => [t, t]),
    ["'it''s' # why", "it's"],
    ['"a\\tb\\u00a0"', "a\tb\u00a0"],
    ["|\n    one\n    two", "one\ntwo\n"],
    ["# nothing yet", ""],
  ])("%j is the text as typed", (typed, value) => {
    for (const ending of ["\n", "\r\n"]) {
      const text = `env:\nvalues:\n  A: ${typed}\n`.replaceAll("\n", ending);
      const { stack, problems } = compileStack("s", { [path]: text });
      expect([problems, stack.sandboxes.get("app").values]).toEqual([[], [{ variable: "A", value }]]);
    }
  });

  test.each([
    ["values:\n  TXCO_A: 1", "2:3: error: TXCO_A is a name that starts with TXCO_"],
    ["values:\n  IFS: 1", "shells keep"],
    ["env: {A: secret:A}\nvalues:\n  A: 1", "3:3: error: A is under env too"],
    ["values:\n  A: [1, 2]", "A must be text; put it in quotes"],
    ["values:\n  COLOR: #fff", "2:3: error: COLOR starts with #"],
    ["values:\n  A: a\u00a0b", "A holds a no-break space"],
    ['values:\n  A: "a\\0"', "A holds a NUL"],
    ["values:\n  - A=1", "values must hold indented lines"],
    ["values:\n  DSN: postgres://app:hunter2@db/app", "DSN is a URL with a password"],
    ["values: {}", "gives nothing"],
    ["values:\n  A: secret:KEY", "2:3: warning: A is set to this very text"],
    ["values:\n  A: ana@example.com", "warning: A holds an email address"],
  ])("%j is reported", (text, expected) => {
    expect(report(text)).toContain(expected);
    expect(report(text)).not.toContain("hunter2");
  });

  test("a sandbox takes 1,024 values, of 64 KiB each and 256 KiB in all", () => {
    const many = (count, value) => `values:\n${times(count, (n) => `  V${n}: ${value}\n`).join("")}`;
    expect(report(many(1024, "x"))).toBe("");
    expect(report(many(1025, "x"))).toContain("at most 1024 variables");
    expect(report(many(1, "x".repeat(65_537)))).toContain("at most 65536 bytes");
    expect(report(many(5, "*a").replace("*a", `&a ${"x".repeat(65_536)}`))).toContain("262144 bytes in all");
  });
});

test("values are not charged, and a mint names them by the file's hash", async () => {
  const tenant = await newTenant(node, { files: { [path]: app, "SANDBOXES/plain.yaml": "values: {A: 1}" } });
  const { grant, token } = await tenant.mintToken({ allow: ["app", "plain"] });
  expect(await tenant.appendedBy(async () => expect(await tenant.open(token, "plain")).toEqual({ A: "1" }))).toEqual(
    [],
  );
  expect(await tenant.open(token, "app")).toEqual({
    GH_TOKEN: values.GITHUB_PAT,
    LOG_LEVEL: "informative",
    WORKERS: "4",
  });
  expect((await tenant.get(grant)).spent).toEqual({ calls: 1 });
  expect((await tenant.events("RunGrantMinted"))[0].data.sandboxes[0]).toEqual({
    name: "app",
    env: [{ variable: "GH_TOKEN", secret: "GITHUB_PAT" }],
    capabilities: [],
    hash: contentHash(app),
  });
  await tenant.call("delegate/close", { id: grant.id });
  expect(await tenant.refusal(token, "plain")).toBe("closed");
});

test("a grant keeps the values of its mint; a child and a renewal take today's, and all of it replays", async () => {
  const other = { "SANDBOXES/other.yaml": "values: {WORKERS: 9}" };
  const tenant = await newTenant(node, { files: { [path]: app, ...other } });
  const workersOf = async ({ id }) =>
    (await tenant.open(await tenant.client.handOver(id, { stack: "release" }), "app")).WORKERS;
  const { grant, token } = await tenant.mintToken({ allow: ["app", "other"] });
  await tenant.client.call("stack/apply", { stacks: { release: { [path]: app.replace("4", "8"), ...other } } });
  expect(await workersOf(grant)).toBe("4");
  await fails(tenant.open(token, "app", "other"), "bad_request", "same variable");
  expect(await workersOf(await tenant.mint({ allow: ["app"], parent: grant.id, budget: 1 }))).toBe("8");
  expect(await workersOf(await tenant.call("delegate/renew", { id: grant.id }))).toBe("8");
  expect(await tenant.call("audit/replay", {}, null)).toMatchObject({ mismatched: 0, unverifiable: 0 });
});

test.each([
  ["as it is", values.GITHUB_PAT],
  ["behind an escape", `"${values.GITHUB_PAT.replaceAll("_", "\\x5f")}"`],
])("a stored secret pasted as a value %s is refused", async (_, typed) => {
  const { client } = await newTenant(node);
  const apply = client.call("stack/apply", { stacks: { release: { [path]: `values:\n  A: ${typed}\n` } } });
  await expect(apply).rejects.toThrow("holds the value of the secret GITHUB_PAT");
});

describe("a value is not masked, and the secret beside it is", () => {
  const show = "printenv LOG_LEVEL WORKERS GH_TOKEN";
  const shown = "informative\n4\n[REDACTED]\n";

  test.each([
    ["txco run", "--sandbox", show],
    ["txco sandbox", "--allow", `"$TXCO_BIN" sandbox app -- ${show}`],
  ])("under %s", async (_, flag, script) => {
    const { name } = await newTenant(node, { files: { [path]: app } });
    const run = ["run", "--tenant", name, "--stack", "release", "--principal", principal, flag, "app"];
    expect(await node.cli([...run, "--", "sh", "-c", script])).toMatchObject({ code: 0, stdout: shown });
  });

  test("in a rule's command, and in what that opens", async () => {
    const tenant = await releaseTenant(node, { files: { [path]: app } });
    const grant = await tenant.mint({ allow: ["app"] });
    expect((await tenant.exec({ grant, sandbox: "app", command: show })).stdout).toBe(shown);
    expect((await tenant.exec({ grant, command: `"$TXCO_BIN" sandbox app -- ${show}` })).stdout).toBe(shown);
  });
});
