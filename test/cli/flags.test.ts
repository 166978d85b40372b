import { Command } from "commander";
import { describe, expect, test } from "vitest";
import { commands } from "../../src/cli/commands.js";
import { startNode, startProcess } from "../support/chassis.js";
import { principal, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { newTenant } from "../support/tenant.js";

const node = await startNode();
const holder = `--stack release --principal ${principal}`;

async function inTenant(setup) {
  const tenant = await newTenant(node, setup);
  const args = (line) => ["--tenant", tenant.name, ...line.split(" ")];
  return { ...tenant, cli: (line, options) => node.cli(args(line), options), json: (line) => node.json(args(line)) };
}

const lifeOf = ({ issued_at, expires_at }) => (Date.parse(expires_at) - Date.parse(issued_at)) / 1000;

describe("durations and times", () => {
  test("every flag that takes a duration reads 2d, 48h and the bare number alike", () => {
    const program = new Command("txco");
    for (const register of commands) register(program);
    const below = (command) => [...command.options, ...command.commands.flatMap(below)];
    const flags = below(program).filter(({ flags }) => /<(duration|seconds|days)>|--(ttl|timeout|grace) /.test(flags));
    expect(flags.length).toBeGreaterThan(6);
    for (const { flags: name, parseArg } of flags) {
      const bare = name.includes("days") ? 2 : 172_800;
      expect(["2d", "48h", String(bare)].map(parseArg), name).toEqual([bare, bare, bare]);
    }
  });

  test("txco run takes --ttl 10m, and trace an offset with no colon", async () => {
    const { cli, call, json } = await inTenant();
    expect((await cli(`run ${holder} --sandbox github --ttl 10m -- true`)).code).toBe(0);
    expect((await call("delegate/list")).items.map(lifeOf)).toEqual([600]);
    expect((await json("trace --from 2020-01-01T00:00:00+0200")).count).toBeGreaterThan(0);
  });

  test("a setting takes either form, as a flag or a variable", async () => {
    const flags = ["--run-grant-ttl-default", "2m", "--grant-decide-timeout", "3"];
    const server = await startProcess({ flags, env: { TXCO_RUN_GRANT_TTL_MAX: "2h" } });
    await setUpRelease(server.client);
    const mint = (more) => server.json(`delegate mint ${holder} --allow github ${more}`.split(" "));
    expect([await mint("--run a"), await mint("--run b --ttl 1h30m")].map(lifeOf)).toEqual([120, 5400]);
  });
});

describe("repeated flags", () => {
  test.each([
    ["--name", `grant revoke ${holder} --kind secret --name GITHUB_PAT --name DB_DSN`],
    ["--secret", "delegate revoke --secret GITHUB_PAT --secret=DB_DSN"],
    ["--secret", "audit holders --secret GITHUB_PAT --secret DB_DSN"],
    ["--stack", "secrets revoke GITHUB_PAT --stack release --stack web"],
    ["--tenant", "principal disable service:release --stack release --tenant default"],
    ["--email", "user disable a@example.com --email b@example.com --stack release"],
  ])("two targets are a usage error that names %s, and change nothing: %s", async (flag, line) => {
    const { cli, appendedBy } = await inTenant();
    const appended = await appendedBy(async () =>
      expect(await cli(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(flag) }),
    );
    expect(appended).toEqual([]);
  });

  test("a list gathers, the same value may repeat, and the last --ttl wins", async () => {
    const { json } = await inTenant();
    const grant = await json(`delegate mint ${holder} ${holder} --run a --allow github --allow db --ttl 1m --ttl 2m`);
    expect([lifeOf(grant), Object.keys(grant.sandboxes).sort()]).toEqual([120, ["db", "github"]]);
  });
});

describe("advice", () => {
  test("the command that a refused mint gives supplies every missing grant", async () => {
    const secrets = Array.from({ length: 17 }, (_, index) => `  V${index}: secret:S${index}\n`).join("");
    const files = { "SANDBOXES/many.yaml": `env:\n${secrets}capabilities: [crm.lookup]\n` };
    const { cli } = await inTenant({ files });
    const mint = `delegate mint ${holder} --run a --allow many`;
    const [advice] = /(?<=txco )grant put .*/.exec((await cli(mint)).stderr);
    expect([(await cli(advice)).code, (await cli(mint)).code]).toEqual([0, 0]);
  });

  test.each([
    ["@bad.json", /bad\.json is not JSON at line 3, column 8 [^;]*$/],
    ["-", /standard input is not JSON at line 1, column 9 [^;]*$/],
    ["{id:hunter2}", /line 1, column 2 .*single quotes/],
  ])("bad JSON in --input %s is placed, and never quoted", async (given, message) => {
    const cwd = scratch({ "bad.json": '{\r\n  "a": 1,\r\n  "b": hunter2\r\n}' });
    const { code, stderr } = await node.cli(["dispatch", "release", "--input", given], { cwd, input: '{"a": 1,}' });
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toContain("hunter2");
  });

  test.each([[""], [`TXCO_URL=${node.url}`]])("a run inside a run points to txco sandbox (%s)", async (variable) => {
    const { name } = await inTenant();
    const run = `run --tenant ${name} ${holder} --sandbox github --`;
    const { stderr } = await node.cli([...run.split(" "), "sh", "-c", `${variable} "$TXCO_BIN" ${run} true`]);
    expect(stderr).toMatch(/^txco: this is already inside a run.*"\$TXCO_BIN" sandbox NAME -- PROGRAM.*\n$/);
  });
});
