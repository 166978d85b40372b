import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { describe, expect, test } from "vitest";
import { commands } from "../../src/cli/commands.js";
import { startNode, startProcess } from "../support/chassis.js";
import { freeAddresses, start, txco, txcoBin } from "../support/processes.js";
import { githubSandbox, principal } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { newTenant, patience, sandboxFiles } from "../support/tenant.js";

const node = await startNode();
const words = (line) => line.split(" ");

async function inTenant(setup) {
  const tenant = await newTenant(node, setup);
  const cli = (line, options) => node.cli([...words(line), "--tenant", tenant.name], options);
  return { ...tenant, cli, json: (line, options) => node.json([...words(line), "--tenant", tenant.name], options) };
}

test("every command's --help has an example, which uses only commands and flags that exist", () => {
  const program = new Command("txco").option("--data <dir>").option("--tenant <name>").option("--json");
  for (const register of commands) register(program);
  const listed = (command) =>
    command.commands.filter((child) => command.createHelp().visibleCommands(command).includes(child));
  const below = (command) => listed(command).flatMap((child) => [child, ...below(child)]);
  for (const command of below(program)) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const [, example] = /\nExamples?:\n.*?(?:txco|"\$TXCO_BIN") ([^|>\n]*)/.exec(help) ?? [];
    expect(example, help).toBeDefined();
    const given = words(example.split(" -- ")[0]);
    const used = given.reduce(
      (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
      program,
    );
    const flags = [...used.options, ...program.options].map(({ long }) => long);
    expect([used === program, given.filter((word) => word.startsWith("--") && !flags.includes(word))], example).toEqual(
      [false, []],
    );
  }
});

describe("exit codes and --json errors", () => {
  const failed = (code, errorCode, text) => ({
    code,
    error: { code: errorCode, message: expect.stringContaining(text) },
  });
  async function outcome(running) {
    const { code, stdout, stderr } = await running;
    const { error } = JSON.parse(stdout);
    expect(stderr).toContain(error.message);
    return { code, error };
  }

  test("exit 1: a refusal has the op's code, and names the next step", async () => {
    const put = node.cli(words("grant put --json --stack web --principal service:web --kind secret --name A"));
    expect(await outcome(put)).toEqual(
      failed(1, "txco_grant_not_found", "txco principal create service:web --stack web"),
    );
  });

  test.each([
    ["delegate mint --json --stack web", "--principal"],
    ["--json secrets reveal A", "unknown command"],
    ["--json delegate", "name a command"],
  ])("exit 2: txco %s", async (line, text) => {
    const { code, stdout } = await node.cli(words(line));
    expect({ code, ...JSON.parse(stdout) }).toEqual(failed(2, "usage", text));
  });

  test("exit 69: no chassis has started, or it has stopped", async () => {
    const [adminAddr] = await freeAddresses(1);
    const stopped = await startNode({ adminAddr });
    await stopped.stop();
    for (const data of [scratch(), stopped.data]) {
      expect(await outcome(txco(["tenant", "list", "--json", "--data", data]))).toEqual(
        failed(69, "unreachable", "txco serve"),
      );
    }
  });
});

describe("finding the chassis", () => {
  test.each(["TXCO_RUN_GRANT", "TXCO_SEAT"])("client.json is ignored when %s is set", async (variable) => {
    expect((await node.cli(["secrets", "list"], { env: { [variable]: "set" } })).code).toBe(69);
  });

  test("from elsewhere it is TXCO_URL, TXCO_TOKEN and TXCO_TENANT, and the local token goes to no other URL", async () => {
    const tenant = await newTenant(node);
    const { token } = await tenant.credential({ role: "auditor" });
    const env = { TXCO_URL: `${node.url}/`, TXCO_TOKEN: `${token}\n`, TXCO_TENANT: tenant.name, TXCO_DATA: scratch() };
    expect((await node.json(["secrets", "list"], { env })).count).toBe(2);
    expect(await node.cli(["secrets", "list"], { env: { TXCO_URL: node.webUrl } })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("set TXCO_TOKEN"),
    });
  });

  test("the target dev means the local chassis, though TXCO_URL names another", async () => {
    const remote = await startNode();
    const env = { TXCO_URL: remote.url, TXCO_TOKEN: remote.token };
    await node.json(words("auth tenant secrets set LOCAL_ONLY dev"), { env, input: "a local value" });
    const counts = [node, remote].map(async ({ client }) => (await client.call("secret/list", {})).count);
    expect(await Promise.all(counts)).toEqual([1, 0]);
  });
});

describe("txco secrets", () => {
  test("a piped line loses its line ending, and --file keeps every byte", async () => {
    const { cli, mintToken, open } = await inTenant();
    const file = join(scratch({ dsn: "one line\r\n" }), "dsn");
    await Promise.all([
      cli("secrets set GITHUB_PAT", { input: "one line\r\n" }),
      cli(`secrets rotate DB_DSN --file ${file}`),
    ]);
    const { token } = await mintToken({ allow: ["github", "db"] });
    expect(await open(token, "github", "db")).toEqual({ GH_TOKEN: "one line", DSN: "one line\r\n" });
  });

  test("short values: 1 is stored, with a warning that masking will be noisy, and list has the PULL column", async () => {
    const { cli } = await inTenant();
    expect(await cli("secrets set PIN", { input: "1" })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("noisy"),
    });
    expect((await cli("secrets list")).stdout).toMatch(/^NAME .* PULL .*\n(.*\n)*PIN +tenant +1 +none /);
  });

  test(".env import: each value is what its author meant, or the line is named and nothing is imported", async () => {
    const names = ["A", "B", "PEM"];
    const all = Object.fromEntries(names.map((name) => [name, name]));
    const { cli, mintToken, open, appendedBy } = await inTenant({ sandboxes: { all }, secrets: all });
    const good = '\uFEFFexport A=1\r\nB=p#ss\r\nPEM="-----BEGIN-----\r\nabc\r\n-----END-----"\r\n';
    const cwd = scratch({ good, bad: 'A=2\nB="unclosed\n' });
    expect((await cli("secrets import good", { cwd })).code).toBe(0);
    const appended = await appendedBy(async () =>
      expect(await cli("secrets import bad", { cwd })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("bad: line 2"),
      }),
    );
    expect(appended).toEqual([]);
    const { token } = await mintToken({ allow: "all" });
    expect(await open(token, "all")).toEqual({ A: "1", B: "p#ss", PEM: "-----BEGIN-----\nabc\n-----END-----" });
  });
});

describe("lists", () => {
  test("CSV and terminal: a close reason stays text in a spreadsheet, forges no row, and is unchanged in JSON", async () => {
    const { cli, json, mint, call } = await inTenant();
    const reasons = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\u001b[2Jx\nrgr_forged <script>"];
    for (const reason of reasons) await call("delegate/close", { id: (await mint()).id, reason });
    const [table, csv, list] = await Promise.all([
      cli("delegate list"),
      cli("delegate list --format csv"),
      json("delegate list"),
    ]);
    expect(list.items.map(({ close_reason }) => close_reason).sort()).toEqual(reasons.toSorted());
    expect(table.stdout.trim().split("\n")).toHaveLength(1 + reasons.length);
    expect(table.stdout).not.toContain("\u001b");
    for (const reason of reasons.slice(0, 5)) expect(csv.stdout).toContain(`'${reason}`);
  });
});

describe("txco apply and lint", () => {
  test("a bad sandbox file is exit 1 with file:line:column, with or without a chassis", async () => {
    const { cli, appendedBy } = await inTenant();
    const cwd = scratch({
      "OPS/web/SANDBOXES/a.yaml": "env:\n  TXCO_X: secret:A\n",
      "OPS/ok/SANDBOXES/a.yaml": githubSandbox,
    });
    const refused = { code: 1, stderr: expect.stringContaining("OPS/web/SANDBOXES/a.yaml:2:3") };
    expect(await txco(["lint", "--data", scratch()], { cwd })).toMatchObject(refused);
    expect(await appendedBy(async () => expect(await cli("apply", { cwd })).toMatchObject(refused))).toEqual([]);
  });

  test("oversized input: a YAML alias bomb and a rule nested 10,000 deep are refused by the chassis too", async () => {
    const { call } = await inTenant();
    const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
    const files = {
      "SANDBOXES/bomb.yaml": ["a0: &a0 x", ...levels].join("\n"),
      "0100/deep.txcl": `WHEN ${"(".repeat(10_000)}.a == 1${")".repeat(10_000)} EMIT .b = 1`,
    };
    for (const [path, text] of Object.entries(files)) {
      await expect(call("stack/apply", { stacks: { web: { [path]: text } } })).rejects.toMatchObject({
        code: "txco_stack_invalid_arg",
        message: expect.stringContaining(path),
      });
    }
  });
});

describe("txco init", () => {
  test("dev, init and the line that it prints give a program its secret, and dev then applies each save", async () => {
    const cwd = scratch();
    const dev = await startProcess({ command: ["dev"], cwd });
    const { stdout } = await dev.cli(words("init release --env GH_TOKEN=GITHUB_PAT"), {
      cwd,
      input: "ghp_newcomer_0123\n",
    });
    const [line] = /(?<=^ {2}txco )run .*/m.exec(stdout);
    expect(await start("sh", ["-c", `"$0" ${line}`, txcoBin], { env: { TXCO_DATA: dev.data } }).ended).toMatchObject({
      code: 0,
      stdout: "[REDACTED]\n",
    });

    const stacks = async () =>
      (await dev.client.call("stack/list", {})).items.map(({ name, version }) => `${name} ${version}`);
    writeFiles(cwd, { "OPS/release/SANDBOXES/release.yaml": "env: [" });
    await dev.process.prints(/last good version stays/);
    expect(await stacks()).toEqual(["release 1"]);
    writeFiles(join(cwd, "OPS/release"), sandboxFiles({ release: { OTHER: "GITHUB_PAT" } }));
    await expect.poll(stacks, patience).toEqual(["release 2"]);
    expect((await dev.stop("SIGINT")).code).toBe(0);
  });

  test("is safe to repeat, keeps a stored value, and overwrites no file", async () => {
    const { cli, json, appendedBy } = await inTenant();
    const cwd = scratch();
    const init = "init release --env TOKEN=GITHUB_PAT";
    const { file, ...answer } = await json(init, { cwd });
    expect(answer).toMatchObject({ stack: "release", sandbox: "release", principal });
    const written = readFileSync(file, "utf8");
    const appended = await appendedBy(async () => {
      const [again, other] = await Promise.all([cli(init, { cwd }), cli("init release --env TOKEN=DB_DSN", { cwd })]);
      expect([again.code, other.code, other.stderr]).toEqual([0, 1, expect.stringContaining("says something else")]);
    });
    expect([appended, readFileSync(file, "utf8")]).toEqual([[], written]);
  });
});
