import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { start, txcoBin } from "../support/processes.js";
import { principal } from "../support/release.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";
import { newTenant, patience, values } from "../support/tenant.js";

// Its clock stands still, so that a renewal which comes late does not find its grant expired.
const node = await startNode({ clock: manualClock() });
const waitForGo = "while [ ! -e go ]; do sleep 0.05; done";

/** A tenant, and `txco run` in it from a folder of its own. */
async function work(setup) {
  const tenant = await newTenant(node, setup);
  const cwd = scratch();
  const args = (flags) => `run --tenant ${tenant.name} --stack release --principal ${principal} ${flags} --`.split(" ");
  return {
    ...tenant,
    cwd,
    args,
    run: (flags, script, env) => node.startCli([...args(flags), "sh", "-c", script], { cwd, env }),
    grants: async () => (await tenant.call("delegate/list")).items.sort((a, b) => a.generation - b.generation),
  };
}

test("the program holds exactly the value's bytes, its output is masked, and its grant is closed", async () => {
  const value = Buffer.concat([Buffer.from("'\"$(date)\\ -key-"), Buffer.of(0xff, 0xfe, 10)]);
  const { run, cwd, grants } = await work({ secrets: { GITHUB_PAT: value } });
  const script = 'printf %s "$GH_TOKEN" | tee got; echo " $TXCO_RUN $TXCO_RUN_GRANT"';
  expect(await run("--sandbox github --run deploy-7 --ttl 60 --budget 2", script).ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\[REDACTED]\s+deploy-7 \[REDACTED]\n$/),
    stderr: "",
  });
  expect(readFileSync(join(cwd, "got"))).toEqual(value);
  expect(await grants()).toMatchObject([{ run: "deploy-7", spent: { calls: 1 }, live: false, close_reason: "done" }]);
});

test("a runner on another machine: --allow is relayed and masked, and the program never gets TXCO_TOKEN", async () => {
  const { run, cwd, credential } = await work();
  const { token } = await credential({ role: "runner", stack: "release", principal, allow: ["github", "db"] });
  const script = `echo "[$TXCO_TOKEN$DSN]"; "$TXCO_BIN" sandbox db -- printenv DSN | tee got
    "$TXCO_BIN" secrets list 2>/dev/null; echo "admin $?"; "$TXCO_BIN" sandbox github -- true`;
  const env = { TXCO_URL: node.url, TXCO_TOKEN: token };
  expect(await run("--allow db", script, env).ended).toMatchObject({
    code: 77,
    stdout: "[]\n[REDACTED]\nadmin 2\n",
    stderr: expect.stringContaining("txco sandbox: github: refused"),
  });
  expect(readFileSync(join(cwd, "got"), "utf8")).toBe(`${values.DB_DSN}\n`);
});

test("the program inherits no store's URL, which can hold a password", async () => {
  const { run } = await work();
  const url = "postgres://txco:hunter2@127.0.0.1/txco";
  const env = { TXCO_DATA: node.data, TXCO_STORE: url, TXCO_COPY_TO: url, TXCO_ABANDONED_STORE: url, KEPT: "kept" };
  const { stdout } = await run("--sandbox github", "env", env).ended;
  expect(stdout).toContain("KEPT=kept");
  expect(stdout).not.toContain("hunter2");
});

describe("before the program starts", () => {
  test("exit 77: a refusal prints the command that explains it, and the grant is closed", async () => {
    const { run, grants, name } = await work({ pull: "reviewed" });
    const { code, stdout, stderr } = await run("--sandbox github", "echo started").ended;
    expect([code, stdout, await grants()]).toMatchObject([77, "", [{ live: false }]]);
    const [explain] = /(?<=txco )audit explain .*/.exec(stderr);
    expect(explain).toContain(`--tenant ${name}`);
    expect(await node.cli(explain.split(" "))).toMatchObject({ stdout: expect.stringContaining("pull") });
  });

  test.each([
    [77, "the mint is refused", "--sandbox aws", {}],
    [69, "the chassis cannot be asked", "--sandbox github", { env: { TXCO_DATA: scratch() } }],
    [65, "a value holds a NUL byte", "--sandbox github", { secrets: { GITHUB_PAT: "before\0after" } }],
    [2, "two sandboxes set one variable", "--sandbox github,clash", { sandboxes: { clash: { GH_TOKEN: "DB_DSN" } } }],
  ])("exit %i: %s", async (code, _why, flags, { env, ...setup }) => {
    const { run, grants } = await work(setup);
    expect(await run(flags, "echo started", env).ended).toMatchObject({ code, stdout: "" });
    expect((await grants()).filter(({ live }) => live)).toEqual([]);
  });

  test("exit 126 and 127: the program cannot be started, and nothing is minted", async () => {
    const { args, cwd, grants } = await work();
    const runs = [cwd, "no-such-program"].map((program) => node.cli([...args("--sandbox github"), program]));
    expect([(await Promise.all(runs)).map(({ code }) => code), await grants()]).toEqual([[126, 127], []]);
  });
});

test.each([
  [42, "traps it", 'trap "exit 42" TERM;'],
  [143, "does not trap it", ""],
])("signals: SIGTERM is status %i when the program %s, and the grant is closed", async (code, _how, trap) => {
  const { run, grants } = await work();
  const running = run("--sandbox github", `${trap} echo started; ${waitForGo}`);
  await running.prints(/started/);
  expect(await running.stop("SIGTERM")).toMatchObject(trap ? { code } : { signal: "SIGTERM" });
  expect(await grants()).toMatchObject([{ live: false, close_reason: `exit ${code}` }]);
});

test("--renew mints each generation with what is left, keeps the program's token working, and ends at a revoke", async () => {
  const { run, cwd, grants, call } = await work();
  const open = '"$TXCO_BIN" sandbox github -- true; echo "opened $?"';
  const script = `${waitForGo}; rm go; ${open}; ${waitForGo}; ${open}`;
  const running = run("--sandbox github --ttl 4 --budget 5 --renew", script);
  await expect.poll(async () => (await grants())[1], patience).toMatchObject({ generation: 2, budget: { calls: 4 } });
  writeFiles(cwd, { go: "" });
  await running.prints(/opened 0/);
  await call("delegate/contain", { principal });
  const count = (await grants()).length;
  await running.prints(/no longer renewed/);
  writeFiles(cwd, { go: "" });
  expect((await running.ended).stdout).toBe("opened 0\nopened 77\n");
  expect(await grants()).toHaveLength(count);
});

test.skipIf(process.platform !== "linux" || lacks("script"))(
  "on a terminal the program has one, and masking holds",
  async () => {
    const { args, cwd } = await work();
    writeFiles(cwd, { show: '[ -t 0 ] && [ -t 1 ] && echo "terminal $GH_TOKEN" >/dev/tty; exit 5' });
    const line = `'${txcoBin}' ${args("--sandbox github").join(" ")} sh show`;
    expect(
      await start("script", ["-qec", line, "/dev/null"], { cwd, env: { TXCO_DATA: node.data } }).ended,
    ).toMatchObject({
      code: 5,
      stdout: expect.stringContaining("terminal [REDACTED]"),
    });
  },
);
