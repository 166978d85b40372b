import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { hostCrew, politeProgram } from "../agents/workers.js";
import { interactiveShell } from "../process/wrapper.js";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { principal, setUpRelease, stack } from "../support/release.js";
import { isRunning, releaseTenant } from "../support/rule-ops.js";
import { lacks, scratch } from "../support/scratch.js";
import { launcher, runToEnd, standInChassis } from "../support/stand-in-chassis.js";
import { newTenant, patience, values } from "../support/tenant.js";

const node = await startNode({ allowLocalWorkspace: true, grant: true });
const key = Buffer.concat([Buffer.from("a-key-with\0a-NUL-and-"), Buffer.of(0xff, 13, 10)]);
const files = {
  "SANDBOXES/key.yaml": "files:\n  conf/key: secret:KEY\n  $KEY_FILE: secret:KEY\n  ~/.netrc: secret:GITHUB_PAT\n",
  "SANDBOXES/app.yaml": "env: {DSN: secret:DB_DSN}\nvalues: {GREETING: good morning to you}\ndotenv: run.env\n",
  "SANDBOXES/unquotable.yaml": "env: {A: secret:KEY}\ndotenv: run.env\n",
};
const setUp = { files, secrets: { ...values, KEY: key } };
const shared = await newTenant(node, setUp);

/** A working folder and a home, and `txco run` in them. */
function work(tenant = shared, existing = {}) {
  const [cwd, home] = [scratch(existing), scratch()];
  const args = (flags) => `run --tenant ${tenant.name} --stack release --principal ${principal} ${flags} --`.split(" ");
  const run = (flags, script) => node.startCli([...args(flags), "sh", "-c", script], { cwd, env: { HOME: home } });
  return { cwd, home, run, left: () => [...readdirSync(cwd), ...readdirSync(home)] };
}

const ways = [
  ["txco run", (run, sandbox, script) => run(`--sandbox ${sandbox}`, script)],
  [
    "txco sandbox",
    (run, sandbox, script) => run(`--allow ${sandbox}`, `exec "$TXCO_BIN" sandbox ${sandbox} -- sh -c '${script}'`),
  ],
];

describe.each(ways)("under %s", (_, under) => {
  test("the files hold the exact bytes, are masked, and are gone at the end", async () => {
    const { run, cwd, left } = work();
    const script = 'cat conf/key "$KEY_FILE" | cat > got; cat ~/.netrc; stat -L -c " %a %F" conf/key; exit 7';
    expect(await under(run, "key", script).ended).toMatchObject({
      code: 7,
      stdout: "[REDACTED] 600 regular file\n",
      stderr: "",
    });
    expect([left(), readFileSync(join(cwd, "got"))]).toEqual([["got"], Buffer.concat([key, key])]);
  });

  test("a path that is taken is exit 73, and nothing starts", async () => {
    const { run, cwd, left } = work(shared, { "conf/key": "mine" });
    const ended = await under(run, "key", "touch started").ended;
    expect(ended).toMatchObject({ code: 73, stderr: expect.stringContaining(`${cwd}/conf/key exists`) });
    expect([left(), readFileSync(join(cwd, "conf/key"), "utf8")]).toEqual([["conf"], "mine"]);
  });

  test("a value that no dotenv file can hold is exit 65", async () => {
    const ended = await under(work().run, "unquotable", "true").ended;
    expect(ended).toMatchObject({ code: 65, stderr: expect.stringContaining("A cannot go in a dotenv file") });
  });

  test.each(["SIGTERM", "SIGHUP"])("%s ends the work, and takes the files with it", async (signal) => {
    const { run, left } = work();
    const running = under(run, "key", "echo ready; exec sleep 60");
    await running.prints(/ready/);
    expect([(await running.stop(signal)).signal, left()]).toEqual([signal, []]);
  });

  test("after SIGKILL of the parent the bytes are gone, and the next run replaces the dead link", async () => {
    const { run, cwd, left } = work();
    const running = under(run, "key", 'echo "$PPID $$ ready"; exec sleep 60');
    const [, parent, program] = await running.prints(/(\d+) (\d+) ready/);
    expect(readFileSync(join(cwd, "conf/key"))).toEqual(key);
    process.kill(Number(parent), "SIGKILL");
    await running.ended;
    expect([lstatSync(join(cwd, "conf/key")).isSymbolicLink(), existsSync(join(cwd, "conf/key"))]).toEqual([
      true,
      false,
    ]);
    await expect.poll(() => isRunning(program), patience).toBe(false);
    expect(await under(run, "key", "wc -c < conf/key").ended).toMatchObject({ code: 0, stdout: `${key.length}\n` });
    expect([left(), readdirSync(join(cwd, "conf"))]).toEqual([["conf"], []]);
  });
});

test("txco run finds a taken path before anything is released", async () => {
  const { run } = work(shared, { "run.env": "" });
  const appended = await shared.appendedBy(() => run("--sandbox app", "true").ended);
  expect(appended.map(({ type }) => type)).toEqual(["RunGrantMinted", "RunGrantClosed"]);
});

test("--dir moves the files and not the program, and an inner sandbox's files end before the outer's", async () => {
  const { run, left } = work(shared, { "outer/.keep": "", "inner/.keep": "" });
  const script = `"$TXCO_BIN" sandbox --dir inner app -- ls inner outer; echo then; ls inner outer
    "$TXCO_BIN" sandbox app --dir=outer -- true; echo $?; "$TXCO_BIN" sandbox --dir nowhere app -- true; echo $?`;
  expect(await run("--sandbox app --dir outer", script).ended).toMatchObject({
    stdout: "inner:\nrun.env\n\nouter:\nrun.env\nthen\ninner:\n\nouter:\nrun.env\n73\n2\n",
    stderr: expect.stringMatching(/still running.*"nowhere" is not a folder/s),
  });
  expect(left()).toEqual(["inner", "outer"]);
});

describe.each(["dash", "bash"].filter((shell) => !lacks(shell)))("with %s as sh", (shell) => {
  test("txco sandbox stays as the parent, with no secret in its arguments or variables, and passes the rest on", async () => {
    const answer = { ok: true, env: { A: btoa("hunter2") }, files: { $F: btoa("hunter3") } };
    const { env } = await standInChassis({ status: 200, headers: {}, body: JSON.stringify(answer) });
    const script = `echo $PPID $A $(cat $F) $(ls /proc/$$/fd/9 2>/dev/null) "$@"; printenv | grep TXCO
      cat /proc/$PPID/cmdline /proc/$PPID/environ | grep -ac -e "hunte[r]" -e "aHVudGV[y]"`;
    const argv = [shell, launcher, "sandbox", "a", "--", "sh", "-c", script, "-", "--json", "--", "a b"];
    const ran = await runToEnd(argv, env, { argv0: "sh" });
    expect(ran).toMatchObject({ stdout: `${ran.pid} hunter2 hunter3 --json -- a b\n0\n`, stderr: "" });
  });
});

test("on a terminal, a program under txco sandbox can prompt, be stopped and go on, and Ctrl-C leaves no file", async () => {
  const script =
    'printf "Passphrase: " >/dev/tty; while read -r typed </dev/tty; do echo "$typed $(cat ~/.netrc)"; done';
  const env = { PATH: process.env.PATH, TXCO_DATA: node.data, HOME: scratch() };
  const shell = await interactiveShell(env, { script, outer: 'exec "$TXCO_BIN" sandbox key -- sh script' });
  const run = `${launcher} run --tenant ${shared.name} --stack release --principal ${principal} --allow key`;
  await shell.type(`${run} -- sh outer\r`, "Passphrase: ");
  await shell.type("one\r", "one [REDACTED]");
  await shell.type("\x1a", "Stopped", "ready> ");
  await shell.type("fg\r", "sh outer");
  await shell.type("two\r", "two [REDACTED]");
  await shell.type("\x03", "ready> ");
  await shell.type("echo $? $(ls -A ~) $(ls).\r", "130 outer script.");
});

test("a rule's command gets the files in its workspace, masked, for as long as it runs", async () => {
  const tenant = await releaseTenant(node, setUp);
  const grant = await tenant.mint({ allow: ["key", "app"] });
  const command = 'wc -c < conf/key; wc -c < "$KEY_FILE"; "$TXCO_BIN" sandbox app -- cat run.env; cat ~/.netrc';
  expect((await tenant.exec({ grant, sandbox: "key", command })).stdout).toBe(
    `${key.length}\n${key.length}\nDSN=[REDACTED]\nGREETING='good morning to you'\n[REDACTED]`,
  );
  expect((await tenant.exec({ grant, sandbox: "key", command: "sleep 60", timeout: 200 })).error.code).toBe("timeout");
  expect((await tenant.exec({ command: "ls -A; touch run.env" })).stdout).toBe("");
  expect((await tenant.exec({ grant, sandbox: "app", command: "true" })).error).toEqual({
    code: "start_failed",
    message: expect.stringContaining("run.env exists"),
  });
});

test("an agent gets values and files in its project, until it is despawned", async () => {
  const crew = await hostCrew(node);
  await setUpRelease(crew.admin, setUp);
  const { token } = await crew.admin.call("token/create", { role: "runner", stack, principal, allow: ["app"] });
  const worker = await crew.launch({
    flags: ["--principal", principal, "--sandbox", "app"],
    program: `echo "$GREETING $DSN"; cp run.env got; ${politeProgram}`,
    env: { TXCO_TOKEN: token },
  });
  expect(readFileSync(join(crew.project, "got"), "utf8")).toContain(`DSN=${values.DB_DSN}`);
  await expect
    .poll(() => readFileSync(worker.spawned.log, "utf8"), patience)
    .toContain("good morning to you [REDACTED]");
  await crew.despawn();
  await worker.gone();
  expect(readdirSync(crew.project)).not.toContain("run.env");
});

describe("real readers", () => {
  const tenantWithKey = (path, secret) =>
    newTenant(node, {
      secrets: { KEY: readFileSync(secret) },
      files: { "SANDBOXES/key.yaml": `files: {${path}: secret:KEY}` },
    });

  test("node --env-file and the dotenv package read the dotenv file, whose values alone are not masked", async () => {
    const dotenv = createRequire(import.meta.url).resolve("dotenv");
    const show = 'process.env.GREETING + " " + process.env.DSN.length + " " + process.env.DSN';
    const script = `unset DSN GREETING; node --env-file=run.env -p '${show}'
      node -p 'require("${dotenv}").config({path: "run.env", quiet: true}); ${show}'`;
    const line = `good morning to you ${values.DB_DSN.length} [REDACTED]\n`;
    expect(await work().run("--sandbox app", script).ended).toMatchObject({ code: 0, stdout: line + line });
  });

  test.skipIf(lacks("ssh-keygen"))("ssh-keygen, which refuses a key that others can read, takes this one", async () => {
    const made = join(scratch(), "id");
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", made]);
    const { run } = work(await tenantWithKey("~/.ssh/id_ed25519", made));
    const ended = await run("--sandbox key", "ssh-keygen -y -f ~/.ssh/id_ed25519").ended;
    expect(ended).toMatchObject({ code: 0, stdout: readFileSync(`${made}.pub`, "utf8"), stderr: "" });
  });

  test.skipIf(lacks("openssl"))("openssl checks a TLS key, and a Node server serves with it", async () => {
    const authority = newAuthority();
    const issued = authority.issue("localhost");
    const server = `const read = require("fs").readFileSync;
      const server = require("tls").createServer({ key: read(process.env.TLS_KEY), cert: read("${issued.cert}") });
      server.on("secureConnection", (socket) => { socket.end("hello"); server.close(); });
      server.listen(0, "127.0.0.1", () => console.log("port", server.address().port, "ready"));`;
    const { run } = work(await tenantWithKey("$TLS_KEY", issued.key), { "server.cjs": server });
    const running = run("--sandbox key", 'openssl pkey -check -noout -in "$TLS_KEY" && node server.cjs');
    const [, port] = await running.prints(/port (\d+) ready/);
    const socket = connect({ host: "127.0.0.1", port, servername: "localhost", ca: readFileSync(authority.cert) });
    expect((await socket.toArray()).join("")).toBe("hello");
    expect((await running.ended).code).toBe(0);
  });
});
