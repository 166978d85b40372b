import { describe, expect, test } from "vitest";
import { compileStack, formatProblem } from "../../src/stacks/index.js";
import { startNode } from "../support/chassis.js";
import { fails, newTenant, times, typesOf, values } from "../support/tenant.js";

const node = await startNode({ grantRefusalWindow: "0" });
const path = "SANDBOXES/app.yaml";
const app = `env: {DSN: secret:DB_DSN}
values: {LOG_LEVEL: info}
files:
  ~/.netrc: secret:GITHUB_PAT
  $TOKEN_FILE: secret:GITHUB_PAT
dotenv: run.env
`;
const keyOnly = { [path]: "files: {key.pem: secret:GITHUB_PAT}" };
const base64 = (text) => Buffer.from(text).toString("base64");

describe("in the file", () => {
  const report = (text) =>
    compileStack("s", { [path]: text })
      .problems.map(formatProblem)
      .join("\n");

  test.each(["key.pem", ".env", "a/..b/c..", "~/.ssh/id_ed25519", "a@b+c-d_e", "$KUBECONFIG"])("%s is a path", (at) => {
    expect(report(`files:\n  ${at}: secret:KEY`)).toBe("");
  });

  test.each([
    "/etc/key",
    "../key",
    "a/../b",
    "./a",
    "a/.",
    "a//b",
    "a/",
    "~/",
    "~/..",
    "~ana/a",
    "a b",
    "$HOME/a",
    "a\\b",
    "é",
    "a".repeat(256),
  ])("%s is not", (at) => {
    expect(report(`files:\n  '${at}': secret:KEY`)).toMatch(/^[^\n]*2:3: error: .* is a name that must be [^\n]*$/);
    expect(report(`values: {A: 1}\ndotenv: '${at}'`)).toContain("2:1: error: dotenv must be");
  });

  test.each([
    ["files: {$TXCO_BIN: secret:A}", "starts with TXCO_"],
    ["files: {$IFS: secret:A}", "shells keep"],
    ["files: {a: hunter2}", "must be secret:NAME"],
    ["files: [a]", "files must hold indented lines"],
    ["values: {A: 1}\nfiles: {$A: secret:A}", "names a variable of env or values"],
    ["files: {a: secret:A, a/b: secret:A}", "also another file's path, or its folder"],
    ["values: {A: 1}\nfiles: {a: secret:A}\ndotenv: a", "3:1: error: dotenv is also another file's path"],
    ["dotenv: run.env", "dotenv would be empty"],
    [`files: {${times(9, (n) => `f${n}: secret:A`)}}`, "at most 8 files"],
  ])("%.60j is refused", (text, expected) => {
    expect(report(text)).toContain(expected);
    expect(report(text)).not.toContain("hunter2");
  });
});

test("each file is a request; a secret is charged once; /v1/open answers the files in base64", async () => {
  const tenant = await newTenant(node, { files: { [path]: app } });
  const { grant, token } = await tenant.mintToken({ allow: ["app"] });
  expect(grant).toMatchObject({
    allow: ["secret:DB_DSN", "secret:GITHUB_PAT"],
    files: { app: ["$TOKEN_FILE", "~/.netrc", "run.env"] },
  });
  const appended = await tenant.appendedBy(async () => {
    const { body } = await tenant.client.present(token, "/v1/open", '{"sandboxes": ["app"]}');
    expect(JSON.parse(body.toString())).toEqual({
      ok: true,
      env: { DSN: base64(values.DB_DSN), LOG_LEVEL: base64("info") },
      plain: ["LOG_LEVEL"],
      files: {
        $TOKEN_FILE: base64(values.GITHUB_PAT),
        "~/.netrc": base64(values.GITHUB_PAT),
        "run.env": base64(`DSN=${values.DB_DSN}\nLOG_LEVEL=info\n`),
      },
      dotenv: ["run.env"],
    });
  });
  const [request, charge] = ["RequestDecided", "BudgetCharged"];
  expect(typesOf(appended)).toEqual([request, charge, request, charge, request, "SandboxOpened"]);
  expect(appended.flatMap(({ data }) => data.file ?? data.env ?? [])).toEqual(["DSN", "$TOKEN_FILE", "~/.netrc"]);
  expect(appended.at(-1).data.released.map(({ name }) => name)).toEqual(["DB_DSN", "GITHUB_PAT"]);
});

test("a file's secret needs a standing grant, a place in the parent, budget, and a pull policy that allows it", async () => {
  const tenant = await newTenant(node, { files: { ...keyOnly, "SANDBOXES/x.yaml": "files: {a: secret:UNHELD}" } });
  await fails(tenant.mint({ allow: ["x"] }), "txco_delegate_exceeds_standing", "UNHELD");
  const parent = await tenant.mint({ allow: ["db"] });
  await fails(
    tenant.mint({ allow: ["app"], parent: parent.id, budget: 1 }),
    "txco_delegate_exceeds_parent",
    "GITHUB_PAT",
  );
  const { token } = await tenant.mintToken({ allow: ["app", "db"], budget: 1 });
  expect(await tenant.refusal(token, "db", "app")).toBe("budget");
  await tenant.call("secret/policy", { name: "GITHUB_PAT", pull: "none" }, null);
  expect(await tenant.refusal(token, "app")).toBe("pull");
});

test("sandboxes that need one path, or one variable, are refused before any charge", async () => {
  const others = {
    "SANDBOXES/b.yaml": "files: {run.env/a: secret:DB_DSN}",
    "SANDBOXES/c.yaml": "values: {TOKEN_FILE: a}",
  };
  const tenant = await newTenant(node, { files: { [path]: app, ...others } });
  const { grant, token } = await tenant.mintToken({ allow: ["app", "b", "c"] });
  await fails(tenant.open(token, "app", "b"), "bad_request", "same path");
  await fails(tenant.open(token, "app", "c"), "bad_request", "same variable");
  expect((await tenant.get(grant)).spent).toEqual({ calls: 0 });
});

test("rules see @grant.file, and the trace, explain, replay and backtest tell two files of one secret apart", async () => {
  const rules = {
    "0/id.txcl": "EMIT .id = &uuid()",
    "1/a.txcl": 'WHEN @grant.file == "~/.netrc" EMIT @grant.res.allow = false',
  };
  const tenant = await newTenant(node, { files: { [path]: app }, stacks: { _grant: rules } });
  const { token } = await tenant.mintToken({ allow: ["app"] });
  const { rid } = await fails(tenant.open(token, "app"), "refused");
  const cli = async (...args) => (await node.cli([...args, "--tenant", tenant.name])).stdout;
  expect(await cli("trace", rid)).toMatch(
    /as the file \$TOKEN_FILE.*verdict allow.*as the file ~\/\.netrc.*verdict refuse/s,
  );
  expect(await cli("audit", "explain", rid)).toContain("GITHUB_PAT, as the file ~/.netrc in the sandbox app");
  expect(await tenant.call("audit/replay", {}, null)).toMatchObject({ mismatched: 0, unverifiable: 0 });
  const backtest = (_grant) => tenant.call("audit/backtest", { stacks: { _grant } }, null);
  expect(await backtest(rules)).toMatchObject({ decisions: 3, flipped: 0, unknown: 0 });
  const moved = await backtest({ "1/a.txcl": rules["1/a.txcl"].replace("~/.netrc", "$TOKEN_FILE") });
  expect(moved.items.map(({ was, would }) => `${was} ${would}`)).toEqual(["allow refuse", "refuse allow"]);
});

test("a secret that only a file names is in every audit answer, and in the plan", async () => {
  const tenant = await newTenant(node, { files: keyOnly });
  const { token } = await tenant.mintToken({ allow: ["app"], run: "with-a-file" });
  await tenant.open(token, "app");
  const ask = async (op, params) => JSON.stringify(await tenant.call(op, params, null));
  expect(await ask("audit/releases", { secret: "GITHUB_PAT" })).toContain("with-a-file");
  expect(await ask("audit/holders", { secret: "GITHUB_PAT" })).toContain("with-a-file");
  expect(await ask("audit/exposure", { run: "with-a-file" })).toContain("GITHUB_PAT");

  const plan = (text) => tenant.call("stack/plan", { stacks: { release: { [path]: text } } }, null);
  expect(await plan("files: {other.pem: secret:GITHUB_PAT}")).toMatchObject({ would_refuse: 0 });
  const without = await plan("files: {key.pem: secret:UNSTORED}");
  expect(without.would_refuse).toBe(1);
  expect(JSON.stringify(without)).toContain("names the secret UNSTORED, which nobody has stored");
});

test("ACCESS.yaml gives a standing grant for a file's secret, and a default budget covers it", async () => {
  const small = await startNode({ runGrantBudgetDefault: 1 });
  const access = "principals:\n  service:app: {sandboxes: [app]}\n";
  await small.client.call("stack/apply", { stacks: { shop: { [path]: app, "ACCESS.yaml": access } } });
  const mint = { principal: "service:app", run: "r", allow: ["app"], opens: ["app"] };
  expect(await small.client.call("delegate/mint", mint, { stack: "shop" })).toMatchObject({ budget: { calls: 2 } });
});
