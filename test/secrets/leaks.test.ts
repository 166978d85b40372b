import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startProcess } from "../support/chassis.js";
import { LeakScanner, startedCommandLines } from "../support/leaks.js";
import { mintToken, principal } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { sandboxFiles } from "../support/tenant.js";

const leaks = new LeakScanner();
const [initial, piped, filed, imported, mistyped] = ["initial", "piped", "filed", "imported", "mistyped"].map((how) =>
  leaks.plant(`the ${how} secret`),
);
const cwd = scratch({ value: filed, good: `DB_DSN=postgres://app:${imported}@db\n`, bad: `A="${mistyped}\n` });
const server = await startProcess({ flags: ["--log-level", "debug", "--grant", "--allow-local-workspace"] });
const { client } = server;
leaks.watch("the admin's token", server.token);

/** What commands and requests answered, by what was asked. */
const answers = new Map();

async function cli(line, code = 0, options = {}) {
  const result = await server.cli(line.split(" "), { cwd, ...options });
  expect(result.code, `${line}: ${result.stderr}`).toBe(code);
  answers.set(`txco ${line}`, result);
  return result.stdout;
}

async function storeSecretsEveryWay() {
  await cli("init release --env GH_TOKEN=GITHUB_PAT --sandbox github --pull any", 0, { input: initial });
  await cli("secrets set GITHUB_PAT", 0, { input: `${piped}\n` });
  await Promise.all([cli("secrets rotate GITHUB_PAT --file value --json"), cli("secrets import good")]);
  const mint = `principal = "${principal}", run = "by-rule", allow = ["github"], workspace = "build"`;
  const exec = `grant = ._delegate.id, sandbox = "github", command = "env; printenv GH_TOKEN | base64 >&2"`;
  writeFiles(join(cwd, "OPS/release"), {
    ...sandboxFiles({ db: { DSN: "DB_DSN" } }),
    "0100/mint.txcl": `EXEC "txco://delegate/mint" WITH ${mint}`,
    "0200/exec.txcl": `EXEC "workspace://build/exec" WITH ${exec}`,
  });
  await cli("apply");
  await client.call("secret/policy", { name: "DB_DSN", pull: "any" });
  await client.call("grant/put", { principal, kind: "secret", name: "DB_DSN" }, { stack: "release" });
}

async function makeMistakes(runToken) {
  const pasted = scratch({ "web/SANDBOXES/a.yaml": `env:\n  A: ${mistyped}\n` });
  await Promise.all([
    cli("secrets import bad --json", 1),
    cli(`secrets set A ${mistyped}`, 2),
    cli(`apply ${pasted}`, 1),
  ]);
  const requests = [
    ["/v1/tenants/default/ops/secret/set", server.token, `{"name":"A","value_base64":"${mistyped}`],
    ["/v1/tenants/default/ops/secret/set", server.token, `{"name":"A","value_base64":"${mistyped}!"}`],
    ["/v1/tenants/default/ops/delegate/get?stack=release", server.token, JSON.stringify({ id: runToken })],
    ["/v1/tenants/default/ops/secret/list", runToken, "{}"],
    [`/v1/open?token=${runToken}`, `${runToken}x`, '{"sandboxes":["github"]}'],
    [`/v1/${runToken}`, server.token, "{}"],
    [`/v1/tenants/%zz${mistyped}/ops/secret/list`, server.token, "{}"],
  ];
  for (const [index, [path, token, body]] of requests.entries()) {
    const headers = { authorization: `Bearer ${token}`, "txco-run-grant": token };
    const answer = await fetch(server.url + path, { method: "POST", headers, body });
    expect(answer.ok).toBe(false);
    answers.set(`bad request ${index}`, [[...answer.headers], await answer.text()]);
  }
}

/** Runs a program that holds two secrets and a run token, and searches every argument list while it waits. */
async function runAsRunner() {
  const terms = { role: "runner", stack: "release", principal, allow: ["github", "db"] };
  const token = leaks.watch("the runner's token", (await client.call("token/create", terms)).token);
  writeFiles(cwd, {
    outer: 'printenv TXCO_RUN_GRANT >token; env; exec "$TXCO_BIN" sandbox db -- sh inner',
    inner: "printenv GH_TOKEN DSN | tee held; echo waiting; while [ ! -e go ]; do sleep 0.05; done",
  });
  const args = `run --principal ${principal} --sandbox github --allow db -- sh outer`.split(" ");
  const running = server.startCli(args, { cwd, env: { TXCO_TOKEN: token } });
  const seen = new Set();
  const look = () => startedCommandLines().map((line) => seen.add(line));
  const timer = setInterval(look, 2);
  await running.prints(/waiting/).finally(() => clearInterval(timer));
  look();
  writeFiles(cwd, { go: "" });
  answers.set("txco run", await running.ended).set("an argument list", [...seen]);
  leaks.watch("the program's run token", readFileSync(join(cwd, "token"), "utf8").trim());
  expect(leaks.findIn("it", readFileSync(join(cwd, "held")))).toHaveLength(2);
  if (process.platform === "linux") expect([...seen]).toContainEqual(expect.stringContaining("sh inner"));
}

test("no secret or token, raw or encoded, is in the store, projections, export, trace, logs, errors or arguments", async () => {
  await storeSecretsEveryWay();
  const { grant, token } = await mintToken(client, { budget: 1 });
  leaks.watch("a run token", token);
  expect((await client.open(token, ["github"])).get("GH_TOKEN").toString()).toBe(filed);
  answers.set("a refusal", await client.open(token, ["github"]).catch(String));
  await makeMistakes(token);
  await runAsRunner();
  expect(await cli("dispatch release")).toContain("GH_TOKEN=[REDACTED]");

  const as = { stack: "release" };
  const { password } = await client.call("credential/create", { principal, scopes: "a:b:c" }, as);
  expect(await client.call("credential/verify", { password: leaks.watch("a password", password) }, as)).toMatchObject({
    ok: true,
  });
  await client.call("delegate/revoke", { id: grant.id }, as);
  await client.call("secret/revoke", { name: "DB_DSN" });

  const exported = join(scratch(), "export");
  const [trace] = await Promise.all([
    cli("trace"),
    cli("trace --json"),
    cli(`ledger export --out ${exported}`),
    cli("audit identify", 0, { input: piped }),
    cli("auth token list --json"),
  ]);
  expect(trace).toContain("GITHUB_PAT");
  answers.set("the metrics", await (await fetch(`${server.url}/metrics`)).text());

  const inData = () => leaks.findInFolder(server.data, { except: ["client.json"] });
  const whileRunning = inData();
  const log = await server.stop();
  expect(log.stderr).toContain("/v1/open");
  expect([
    ...whileRunning,
    ...inData(),
    ...leaks.findInFolder(exported),
    ...leaks.findInFolder(join(cwd, "OPS")),
    ...leaks.findIn("the log", log),
    ...[...answers].flatMap(([asked, answer]) => leaks.findIn(asked, answer)),
  ]).toEqual([]);
}, 180_000);
