import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { checkProgram } from "../../src/cli/run/child.js";
import { scratch } from "../support/scratch.js";
import { awkwardBytes, finished, runToEnd } from "../support/stand-in-chassis.js";

const runner = [process.execPath, fileURLToPath(new URL("runner.js", import.meta.url))];
const env = { PATH: process.env.PATH };
const patiently = { timeout: 30_000, interval: 10 };
const run = (script, extra = {}, options = {}) =>
  runToEnd([...runner, "sh", "-c", script], { ...env, ...extra }, options);
const inShell = (line, cwd?) => runToEnd(["sh", "-c", line, "sh", ...runner], env, { cwd });

function start(...argv) {
  const child = spawn(runner[0], [runner[1], ...argv], { env, detached: true });
  onTestFinished(() => void child.kill("SIGKILL"));
  let shown = "";
  child.stdout.on("data", (chunk) => {
    shown += chunk;
  });
  return { child, ended: once(child, "close"), shows: (text) => expect.poll(() => shown, patiently).toBe(text) };
}

test("stdout and stderr are masked and kept apart, and the exit code is the program's", async () => {
  const ran = await run('printf "out $KEY s3c"; echo "err $KEY" >/dev/stderr; exit 3');
  expect(ran).toMatchObject({ code: 3, stdout: "out [REDACTED] s3c", stderr: "err [REDACTED]\n" });
});

test("after 2>&1 the two streams keep their order", async () => {
  const { stdout } = await inShell(`"$@" sh -c 'for n in 1 2 3; do echo o$n; echo e$n >&2; done' 2>&1`);
  expect(stdout).toBe("o1\ne1\no2\ne2\no3\ne3\n");
});

test("exact bytes: the program gets them, and printing them is masked", async () => {
  const cwd = scratch();
  const ran = await run('printf %s "$KEY" | tee got', { OPENED_KEY: awkwardBytes.toString("base64") }, { cwd });
  expect([ran.stdout, readFileSync(join(cwd, "got"))]).toEqual(["[REDACTED]", awkwardBytes]);
});

test("exit 65: a value holds a NUL byte", async () => {
  const ran = await run("echo ran", { OPENED_KEY: btoa("a\0b") });
  expect(ran).toMatchObject({ code: 65, stdout: "", stderr: expect.stringContaining("KEY holds a NUL") });
});

test("exit 126 and 127: the program cannot be started", async () => {
  const cwd = scratch({ plain: "", broken: "#!/no/such/interpreter\n" });
  chmodSync(join(cwd, "broken"), 0o700);
  expect(["sh", join(cwd, "plain"), "no-such-program"].map((name) => checkProgram(name)?.exitCode)).toEqual([
    undefined,
    126,
    127,
  ]);
  expect((await runToEnd([...runner, "no-such-program"], env)).code).toBe(127);
  expect(await runToEnd([...runner, "./broken"], env, { cwd })).toMatchObject({
    code: 126,
    stderr: expect.stringContaining("#!"),
  });
});

test("prompts: one with no newline is shown while the program waits for stdin", async () => {
  const { child, shows } = start("sh", "-c", 'printf "Password: "; read -r answer; echo "got $answer"');
  await shows("Password: ");
  child.stdin.end("typed\n");
  await shows("Password: got typed\n");
});

test.each([
  ["SIGTERM", 'trap "exit 42" TERM;', [42, null]],
  ["SIGINT", 'trap "exit 130" INT;', [130, null]],
  ["SIGTERM", "", [null, "SIGTERM"]],
  ["SIGINT", "", [null, "SIGINT"]],
  ["SIGHUP", "", [null, "SIGHUP"]],
  ["SIGUSR1", "", [null, "SIGUSR1"]],
])("signals: %s to a program with trap %j ends the run with %j", async (signal, trap, ending) => {
  const { child, ended, shows } = start("sh", "-c", `${trap} echo up; while :; do sleep 0.05; done`);
  await shows("up\n");
  child.kill(signal);
  expect(await ended).toEqual(ending);
});

test("signals: one sent to the whole process group arrives once", async () => {
  const counter = `process.on("SIGINT", () => console.log("int")).on("SIGTERM", () => process.exit(7));
    setInterval(() => {}, 1000); console.log("up")`;
  const { child, ended, shows } = start(process.execPath, "-e", counter);
  await shows("up\n");
  process.kill(-child.pid, "SIGINT");
  await shows("up\nint\n");
  child.kill("SIGTERM");
  expect(await ended).toEqual([7, null]);
  await shows("up\nint\n");
});

test("signals: after SIGKILL the program does not live on with its secret", async () => {
  // `cat` ends only when the program, which holds the FIFO open, has gone.
  const cwd = scratch();
  const line = `mkfifo alive; "$@" sh -c 'exec 3>alive; echo up; exec sleep 50' >alive & { read -r up; kill -KILL $!; cat; } <alive; echo gone`;
  const ran = runToEnd(["sh", "-c", line, "sh", ...runner], env, { cwd, timeout: 30_000 });
  expect((await ran).stdout).toBe("gone\n");
});

test.each(["sleep 100", "yes"])(
  "a background `%s` that keeps the pipes open does not hold the exit up",
  async (job) => {
    const ran = await inShell(`"$@" sh -c '${job} & echo $! >&2; exit 5' >/dev/null`);
    if (job !== "yes") process.kill(Number(ran.stderr));
    expect(ran.code).toBe(5);
  },
);

test("a slow reader holds the program back, and gets every byte", async () => {
  const cwd = scratch();
  const script = "head -c 20000000 /dev/zero; touch done";
  const child = spawn(runner[0], [runner[1], "sh", "-c", script], { env, cwd });
  let read = 0;
  let readWhenDone;
  child.stdout.on("data", (chunk) => {
    if (existsSync(join(cwd, "done"))) readWhenDone ??= read;
    read += chunk.length;
    child.stdout.pause();
    setTimeout(() => child.stdout.resume(), 2);
  });
  await once(child, "close");
  expect(read).toBe(20_000_000);
  expect(readWhenDone ?? read).toBeGreaterThan(18_000_000);
});

test("a reader that leaves ends the program with SIGPIPE", async () => {
  expect(await inShell('{ "$@" yes; echo $? >&2; } | head -1')).toMatchObject({ stdout: "y\n", stderr: "141\n" });
});

test.skipIf(!existsSync("/dev/full"))("output that cannot be written is a failure", async () => {
  expect(await inShell('"$@" echo lost >/dev/full')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("ENOSPC"),
  });
});

test("stdin is passed byte for byte", async () => {
  const child = spawn(runner[0], [runner[1], "cat"], { env });
  child.stdin.end(awkwardBytes);
  expect((await finished(child)).bytes).toEqual(awkwardBytes);
});
