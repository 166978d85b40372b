import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { execScript } from "../../src/sandbox-cli/shell.js";
import { writeLauncherShim } from "../../src/system/launcher-shim.js";
import { lacks, scratch } from "../support/scratch.js";
import {
  awkwardBytes,
  failed,
  finished,
  launcher,
  opened,
  runToEnd,
  standInChassis,
} from "../support/stand-in-chassis.js";

const printKey = ["sh", "-c", 'printf %s "$KEY"'];
const sandbox = (args, env, options?) => runToEnd([launcher, "sandbox", ...args], env, options);

for (const shell of ["dash", "bash"]) {
  describe.skipIf(lacks(shell))(`with ${shell} as sh`, () => {
    const under = (args, env) => runToEnd([shell, launcher, "sandbox", ...args], env, { argv0: "sh" });

    test("the launcher becomes the program, whose exit code is its own", async () => {
      const { env, requests } = await standInChassis(opened({ A: "1", B: "2" }));
      const ran = await under(
        ["one", "two", "--", "sh", "-c", 'echo $$ $A $B "$@"; exit 42', "-", "--", "", "a b"],
        env,
      );
      expect(ran).toMatchObject({ code: 42, stdout: `${ran.pid} 1 2 --  a b\n`, stderr: "" });
      expect(requests).toEqual([
        { method: "POST", path: "/v1/open", token: "the-token", body: { sandboxes: ["one", "two"] } },
      ]);
    });

    test.each(["C", "C.UTF-8"])("exact bytes: the program gets them in locale %s", async (locale) => {
      const { env } = await standInChassis(opened({ KEY: awkwardBytes }));
      expect((await under(["a", "--", ...printKey], { ...env, LC_ALL: locale })).bytes).toEqual(awkwardBytes);
    });

    test("the program gets none of the grant's variables, and the rest unchanged", async () => {
      const { env } = await standInChassis(opened({ KEY: "value" }));
      const kept = { root: "mine", NODE_OPTIONS: "--require=/missing", NODE_DEBUG: "http", PWD: process.cwd() };
      const withheld = { TXCO_RUN: "run", TXCO_BIN: launcher, TXCO_NODE: process.execPath };
      const { stdout, stderr } = await under(["a", "--", "env"], { ...env, ...kept, ...withheld });
      const got = stdout
        .trim()
        .split("\n")
        .filter((line) => !/^(SHLVL|_)=/.test(line));
      const expected = Object.entries({ ...kept, PATH: env.PATH, KEY: "value" }).map((pair) => pair.join("="));
      expect(got.sort()).toEqual(expected.sort());
      expect(stderr).toBe("");
    });

    test("inherited shell options neither print nor export a secret", async () => {
      const { env } = await standInChassis(opened({ KEY: "s3cr3t" }));
      const ran = await under(["a", "--", "env"], { ...env, SHELLOPTS: "xtrace:verbose:allexport:nounset:errexit" });
      expect(ran.stdout.match(/.*s3cr3t.*/g)).toEqual(["KEY=s3cr3t"]);
      expect(ran.stderr).not.toContain("s3cr3t");
    });

    test("exit 77: a refusal names the sandbox, says how to see why, and starts nothing", async () => {
      const { env } = await standInChassis(
        failed(403, { code: "refused" }, { "Txco-Sandbox": "two", "Txco-Rid": "r1" }),
      );
      const stderr = "txco sandbox: two: refused\nTo see why: txco audit explain r1\n";
      expect(await under(["one", "two", "--", "echo", "ran"], env)).toMatchObject({ code: 77, stdout: "", stderr });
    });

    test("exit 126: the variables are too large for the system", async () => {
      const variables = Array.from({ length: 128 }, (_, index) => [`V${index}`, "s".repeat(64 * 1024)]);
      const { env } = await standInChassis(opened(Object.fromEntries(variables)));
      const ran = await under(["a", "--", "env"], env);
      expect(ran).toMatchObject({ code: 126, stdout: "" });
      expect(ran.stderr).not.toContain("ssss");
    });
  });
}

test("a signal that ends the program is what the caller sees", async () => {
  const { env } = await standInChassis(opened({}));
  expect((await sandbox(["a", "--", "sh", "-c", "kill -TERM $$"], env)).signal).toBe("SIGTERM");
});

test("the program inherits stdin and other descriptors", async () => {
  const { env } = await standInChassis(opened({}));
  const child = spawn(launcher, ["sandbox", "a", "--", "sh", "-c", "cat; cat <&3"], {
    env,
    stdio: Array(4).fill("pipe"),
  });
  child.stdin.end("zero ");
  child.stdio[3].end("three");
  expect((await finished(child)).stdout).toBe("zero three");
});

describe.skipIf(process.platform !== "linux")("what the caller set up", () => {
  test("a variable that a shell cannot name is passed on, off every argument list", async () => {
    const { env } = await standInChassis(opened({}));
    const folder = scratch();
    symlinkSync("/usr/bin/printenv", join(folder, "print=env"));
    const given = { ...env, "db.password": "hunter2 $x" };
    expect((await sandbox(["a", "--", join(folder, "print=env"), "db.password"], given)).stdout).toBe("hunter2 $x\n");
    const script = execScript(new Map(), { name: "true", path: "/bin/true" }, [["db.password", "hunter2"]]);
    expect(String(script).match(/.*hunter2.*/g)).toEqual(["export TXCO__0='hunter2'"]);
  });

  test("under nohup, SIGHUP during the opening changes nothing", async () => {
    const socket = join(scratch(), "slow.sock");
    const env = { PATH: process.env.PATH, TXCO_RUN_GRANT: "t", TXCO_GRANT_SOCK: socket };
    const server = createServer().listen(socket);
    const child = spawn("nohup", [launcher, "sandbox", "a", "--", "echo", "ran"], { env, detached: true });
    const [, response] = await once(server, "request");
    process.kill(-child.pid, "SIGHUP");
    response.end('{"ok":true,"env":{}}');
    server.close();
    expect(await finished(child)).toMatchObject({ code: 0, stdout: "ran\n" });
  });
});

test("a sandbox that sets PATH does not change which program starts", async () => {
  const { env } = await standInChassis(opened({ PATH: "/nowhere", KEY: "value" }));
  expect((await sandbox(["a", "--", ...printKey], env)).stdout).toBe("value");
});

test("exit 77: with no hint from the chassis, every sandbox is named", async () => {
  const { env } = await standInChassis(failed(403, { code: "refused" }));
  expect(await sandbox(["a", "b", "--", "true"], env)).toMatchObject({
    code: 77,
    stderr: "txco sandbox: a, b: refused\n",
  });
});

test.each([
  ["could not decide", failed(503, { code: "unavailable" })],
  ["hangs up", "hang up"],
  ["answers with something else", { status: 200, headers: {}, body: "<html>s3cr3t" }],
  ["answers with a value that is not base64", { status: 200, headers: {}, body: '{"ok":true,"env":{"A":"s3cr3t!"}}' }],
])("exit 69: the chassis %s", async (_, answer) => {
  const ran = await sandbox(["a", "--", "echo", "ran"], (await standInChassis(answer)).env);
  expect(ran).toMatchObject({ code: 69, stdout: "", stderr: expect.stringContaining("the chassis") });
  expect(ran.stderr).not.toContain("s3cr3t");
});

test("exit 69: nothing listens on the socket", async () => {
  const env = { PATH: process.env.PATH, TXCO_RUN_GRANT: "t", TXCO_GRANT_SOCK: join(scratch(), "gone.sock") };
  expect(await sandbox(["a", "--", "true"], env)).toMatchObject({
    code: 69,
    stderr: expect.stringContaining("ENOENT"),
  });
});

test.each(["TXCO_RUN_GRANT", "TXCO_GRANT_SOCK"])(
  "exit 69: %s is missing, which comes before the lookup",
  async (name) => {
    const { env } = await standInChassis(opened({}));
    const ran = await sandbox(["a", "--", "no-such-program"], { ...env, [name]: undefined });
    expect(ran).toMatchObject({ code: 69, stderr: expect.stringContaining(`${name} is not set`) });
  },
);

test("exit 69: a token with a line ending is not sent", async () => {
  const { env, requests } = await standInChassis(opened({}));
  const ran = await sandbox(["a", "--", "true"], { ...env, TXCO_RUN_GRANT: "the-token\r\n" });
  expect(ran).toMatchObject({ code: 69, stderr: expect.stringContaining("TXCO_RUN_GRANT is not a token") });
  expect(requests).toEqual([]);
});

test("exit 69: Node is not installed", async () => {
  const ran = await sandbox(["a", "--", "true"], { PATH: scratch() });
  expect(ran).toMatchObject({ code: 69, stderr: expect.stringContaining("TXCO_NODE") });
});

test.each([
  ["a value holds a NUL byte", "KEY", "s3cr3t\0"],
  ["the shell would alter the variable", "OPTIND", "s3cr3t"],
  ["the name is not a variable's", "A;echo ran;B", "s3cr3t"],
])("exit 65: %s", async (_, name, value) => {
  const ran = await sandbox(["a", "--", "echo", "ran"], (await standInChassis(opened({ [name]: value }))).env);
  expect(ran).toMatchObject({ code: 65, stdout: "", stderr: expect.stringContaining(name) });
  expect(ran.stderr).not.toContain("s3cr3t");
});

test.each([
  [127, "no-such-program"],
  [127, "./missing"],
  [126, "./plain-file"],
  [126, "./folder"],
])("exit %i: %s cannot be started, and nothing is charged", async (code, program) => {
  const { env, requests } = await standInChassis(opened({}));
  const cwd = scratch({ "plain-file": "echo ran", "folder/file": "" });
  expect(await sandbox(["a", "--", program], env, { cwd })).toMatchObject({
    code,
    stderr: expect.stringContaining(program),
  });
  expect(requests).toEqual([]);
});

test.each([
  [[]],
  [["github", "git", "push"]],
  [["--", "true"]],
  [["github", "--"]],
  [["a,b", "--", "true"]],
  [["-x", "--", "true"]],
])("exit 2: the command line %j, which comes before every other check", async (args) => {
  expect(await sandbox(args, { PATH: process.env.PATH })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Usage:"),
  });
});

test("exit 2: two sandboxes set one variable, and the message stays text", async () => {
  const { env } = await standInChassis(failed(400, { code: "bad_request", message: "both set\u001bKEY" }));
  expect(await sandbox(["a", "b", "--", "true"], env)).toMatchObject({
    code: 2,
    stderr: "txco sandbox: both set KEY\n",
  });
});

test("--help shows an example, through links to the file and to its folder", async () => {
  const folder = scratch();
  symlinkSync(dirname(launcher), join(folder, "linked bin"));
  symlinkSync("linked bin/txco", join(folder, "txco"));
  for (const path of ["txco", "linked bin/txco"]) {
    const ran = await runToEnd([join(folder, path), "sandbox", "--help"], { PATH: process.env.PATH });
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringContaining('"$TXCO_BIN" sandbox github -- git push') });
  }
});

test("every other command goes to the CLI, with its arguments", async () => {
  const node = join(scratch({ node: '#!/bin/sh\nprintf "%s|" "$@"' }), "node");
  chmodSync(node, 0o700);
  const { stdout } = await runToEnd([launcher, "trace", "a b"], { TXCO_NODE: node });
  expect(stdout).toBe(`${join(launcher, "../../dist/bundle/main.js")}|trace|a b|`);
});

test("TXCO_BIN works with no Node on PATH", async () => {
  const { env } = await standInChassis(opened({ KEY: "value" }));
  const folder = join(scratch(), "it's private");
  mkdirSync(folder);
  const command = [writeLauncherShim(folder), "sandbox", "a", "--", "/bin/sh", "-c", 'echo "$KEY ${TXCO_NODE-unset}"'];
  expect((await runToEnd(command, { ...env, PATH: folder })).stdout).toBe("value unset\n");
});
