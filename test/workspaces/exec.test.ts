import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret } from "../support/release.js";
import { execRule, isRunning, releaseTenant, variablesOf } from "../support/rule-ops.js";
import { scratch } from "../support/scratch.js";

const mebibyte = 1024 * 1024;
let node;
let shared;
beforeAll(async () => {
  node = await startNode({ allowLocalWorkspace: true });
  shared = await releaseTenant(node);
});

describe("a command", () => {
  test("answers at _workspace, and a nonzero exit is not an error", async () => {
    expect(await shared.exec({ command: "echo out; echo err >&2; exit 3" })).toEqual({
      exit: 3,
      stdout: "out\n",
      stdout_truncated: false,
      stderr: "err\n",
      stderr_truncated: false,
    });
  });

  test("that dies by a signal has exit -1", async () => {
    expect(await shared.exec({ command: "kill -TERM $$" })).toMatchObject({ exit: -1 });
  });

  test("given as args meets no shell", async () => {
    expect((await shared.exec({ args: ["printf", "%s|", "$(id); *", 7] })).stdout).toBe("$(id); *|7|");
  });

  test("reads stdin, which is otherwise empty, and need not read it all", async () => {
    expect((await shared.exec({ command: "cat", stdin: "é\n" })).stdout).toBe("é\n");
    expect((await shared.exec({ command: "cat", stdin: { a: [1] } })).stdout).toBe('{"a":[1]}');
    expect((await shared.exec({ command: "cat" })).stdout).toBe("");
    const unread = await shared.run(execRule('command = "true", stdin = &repeat("x", 2000000)'));
    expect(unread._workspace.exit).toBe(0);
  });

  test("has only PATH, HOME and a TMPDIR of its own, then env", async () => {
    const variables = variablesOf((await shared.exec({ args: ["env"], env: { N: 1 } })).stdout);
    expect(variables).toEqual({
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: expect.stringMatching(/workspaces\/[0-9a-f]{64}$/),
      TMPDIR: expect.any(String),
      N: "1",
    });
    expect([existsSync(variables.HOME), existsSync(variables.TMPDIR)]).toEqual([true, false]);
  });

  test("finds the files of earlier commands of its own tenant, app stack and workspace", async () => {
    await shared.exec({ command: "mkdir kept && echo 1 > kept/file" });
    expect((await shared.exec({ command: "cat file", cwd: "kept" }, { stack: "release/_other" })).stdout).toBe("1\n");
    const look = { command: "test -e kept" };
    expect((await shared.exec({ ...look, workspace: "build/two" })).exit).toBe(1);
    expect((await shared.exec(look, { stack: "release/canary" })).exit).toBe(1);
    expect((await (await releaseTenant(node)).exec(look)).exit).toBe(1);
  });

  test("starts only inside its workspace", async () => {
    const elsewhere = scratch();
    await shared.exec({ args: ["ln", "-s", elsewhere, "link"] });
    for (const cwd of [elsewhere, "..", "link", "missing"]) {
      const error = { code: "bad_request", message: expect.stringMatching(/^cwd: /) };
      expect(await shared.exec({ command: "true", cwd })).toEqual({ error });
    }
  });

  test("keeps 1 MiB of each stream, cut between characters", async () => {
    const command = `head -c ${mebibyte} /dev/zero | tr '\\0' a; yes é | head -c 3000000 >&2`;
    const result = await shared.exec({ command });
    expect(result).toMatchObject({ exit: 0, stdout_truncated: false, stderr_truncated: true });
    expect(result.stdout).toHaveLength(mebibyte);
    expect(result.stderr === "é\n".repeat((mebibyte - 1) / 3)).toBe(true);
  });

  test("is recorded as started and exited, with neither its command line nor its output", async () => {
    const tenant = await releaseTenant(node);
    const leaks = new LeakScanner();
    const input = { command: `echo ${leaks.plant("the command line")}; cat; exit 4`, text: leaks.plant("stdin") };
    await tenant.run(execRule("command = .command, stdin = .text"), { input });
    const [started] = await tenant.data("CommandStarted");
    expect(started).toEqual({ command_id: expect.stringMatching(/^cmd_/), workspace: "build" });
    expect(await tenant.data("CommandExited")).toEqual([
      { ...started, outcome: "exited", exit: 4, duration_ms: expect.any(Number) },
    ]);
    expect(leaks.findIn("the ledger", await tenant.events())).toEqual([]);
  });
});

describe("the process group is killed", () => {
  const sleeper = () => {
    const file = join(scratch(), "pid");
    return { background: `sleep 60 & echo $! > ${file}.new; mv ${file}.new ${file}`, file };
  };
  const ends = (file) => expect.poll(() => isRunning(readFileSync(file, "utf8")), { timeout: 10_000 }).toBe(false);

  test("at the timeout, with the code timeout", async () => {
    const tenant = await releaseTenant(node);
    const { background, file } = sleeper();
    // A busy machine may not have started the sleeper by the first timeout.
    for (let timeout = 200; !existsSync(file); timeout *= 2) {
      const result = await tenant.exec({ command: `trap '' TERM; ${background}; wait`, timeout: `${timeout}ms` });
      expect(result).toEqual({ error: { code: "timeout", message: expect.stringContaining(`${timeout} ms`) } });
    }
    await ends(file);
    expect((await tenant.data("CommandExited")).at(-1)).toMatchObject({ outcome: "timeout" });
  });

  test("when the command exits and leaves something that holds its output open", async () => {
    const { background, file } = sleeper();
    expect(await shared.exec({ command: `${background}; echo done` })).toMatchObject({ exit: 0, stdout: "done\n" });
    await ends(file);
  });

  test("at shutdown, and the exit is recorded first", async () => {
    const stopping = await startNode({ allowLocalWorkspace: true });
    const tenant = await releaseTenant(stopping);
    const { background, file } = sleeper();
    const answer = tenant.exec({ command: `${background}; wait` }).catch((error) => ({ error }));
    await expect.poll(() => existsSync(file), { timeout: 10_000 }).toBe(true);
    await stopping.stop();
    expect((await answer).error.code).toMatch(/unavailable$/);
    await ends(file);
    const events = await (await startNode({ data: stopping.data })).events(tenant.name);
    expect(events.find(({ type }) => type === "CommandExited").data.outcome).toBe("stopped");
  });

  test("when _grant runs out of time", async () => {
    const hasty = await startNode({ allowLocalWorkspace: true, grantDecideTimeout: "500ms" });
    const tenant = await releaseTenant(hasty, { stacks: { _grant: { "1/a.txcl": execRule('command = "sleep 60"') } } });
    const result = await tenant.exec({ command: "true", grant: await tenant.mint(), sandbox: "github" });
    expect(result.error.code).toBe("grant_refused");
    await expect.poll(() => tenant.data("CommandExited"), { timeout: 10_000 }).toMatchObject([{ outcome: "stopped" }]);
  });
});

describe("secrets.env", () => {
  test("needs no grant or pull policy, and its use is recorded before the command starts", async () => {
    const leaks = new LeakScanner();
    const value = leaks.plant("KEY");
    const tenant = await releaseTenant(node, { secrets: {} });
    await setSecret(tenant.client, "KEY", value);
    const file = join(scratch(), "seen");
    const env = { A: { secret: "KEY", format: "key=<{}>" }, B: { secret: "KEY" }, C: { secret: "NO", optional: true } };
    const command = `echo "$A $B \${C-unset}" | tee ${file}`;
    const result = await tenant.exec({ command, env: { B: "plain" }, secrets: { env } });
    expect(readFileSync(file, "utf8")).toBe(`key=<${value}> ${value} unset\n`);
    expect(result.stdout).toBe("key=<[REDACTED]> [REDACTED] unset\n");
    const events = await tenant.events();
    expect(events.filter(({ type }) => /SecretUsed|CommandStarted/.test(type))).toMatchObject([
      { data: { scope: "tenant", name: "KEY", version: 1, use: "env", target: "build" }, actor: { kind: "rule" } },
      { type: "CommandStarted" },
    ]);
    expect([...leaks.findIn("the ledger", events), ...leaks.findInFolder(node.data)]).toEqual([]);
  });

  test("carries exact bytes, from the stack's own secret before the tenant's", async () => {
    const bytes = Buffer.from([0xff, 0x27, 0x24, 0x28, 0x5c, 0xc3, 0x0a]);
    await setSecret(shared.client, "RAW", "the tenant's");
    await setSecret(shared.client, "RAW", bytes, { stack: "release" });
    const file = join(scratch(), "seen");
    const command = `printf %s "$V" | tee ${file}; cat`;
    const result = await shared.exec({ command, stdin: "!", secrets: { env: { V: { secret: "RAW" } } } });
    expect([readFileSync(file), result.stdout]).toEqual([bytes, "[REDACTED]!"]);
  });

  test("is scrubbed before the output is cut", async () => {
    const command = `head -c ${mebibyte - 5} /dev/zero | tr '\\0' a; echo "$V"`;
    const result = await shared.exec({ command, secrets: { env: { V: { secret: "GITHUB_PAT" } } } });
    expect([result.stdout.slice(-6), result.stdout_truncated]).toEqual(["a[REDA", true]);
  });
});

describe("a command that cannot start costs nothing", () => {
  test("past 256 commands at once it is unavailable, and each that fails gives its place back", async () => {
    const rules = (count) =>
      Object.fromEntries(
        Array.from({ length: count }, (_, n) => [`1/${1000 + n}.txcl`, execRule('args = ["absent"]')]),
      );
    const tenant = await releaseTenant(node);
    await tenant.apply({ over: rules(257), within: rules(256) });
    // The error of the last file is the one that stays.
    expect((await tenant.dispatch("over")).workspace.error.code).toBe("unavailable");
    expect((await tenant.dispatch("within")).workspace.error.code).toBe("start_failed");
  });

  beforeAll(() => setSecret(shared.client, "WITH_NUL", "a\0b"));

  test.each([
    [{}, "bad_request", "exactly one of command and args"],
    [{ command: "true", args: ["true"] }, "bad_request", "exactly one of command and args"],
    [{ command: "a\0b" }, "bad_request", "command: must not hold a NUL"],
    [{ command: "true", mode: "async" }, "bad_request", "unknown parameter: mode"],
    [{ command: "true", timeout: "11m" }, "bad_request", "at most 10 minutes"],
    [{ command: "true", env: { "A=B": "1" } }, "bad_request", "env.A=B:"],
    [{ command: "true", workspace: "../up" }, "bad_request", "workspace:"],
    [{ command: "true", secrets: { env: { A: "KEY" } } }, "bad_request", 'takes .secret = "NAME"'],
    [{ command: "true", secrets: { env: { A: { secret: "K", format: "%s" } } } }, "bad_request", "must hold {}"],
    [{ command: "true", secrets: { env: { A: { secret: "NO" } } } }, "secret_not_found", "txco secrets set NO"],
    [{ command: "true", secrets: { env: { A: { secret: "WITH_NUL" } } } }, "start_failed", "A holds a NUL byte"],
    [{ args: ["no-such-program"] }, "start_failed", "was not found"],
  ])("%j is %s", async (options, code, message) => {
    const grant = await shared.mint();
    const result = await shared.exec({ ...options, grant, sandbox: "github" });
    expect(result).toEqual({ error: { code, message: expect.stringContaining(message) } });
    expect(await shared.spent(grant)).toBe(0);
  });

  test("without --allow-local-workspace it is disabled", async () => {
    const result = await (await releaseTenant(await startNode())).exec({ command: "true" });
    expect(result).toEqual({
      error: { code: "disabled", message: expect.stringContaining("--allow-local-workspace") },
    });
  });
});
