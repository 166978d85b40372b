import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startBubblewrap } from "../../src/isolation/bubblewrap.js";
import { View } from "../../src/isolation/view.js";
import { startNode } from "../support/chassis.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";
import { values } from "../support/tenant.js";
import { cannotIsolate, isolatedWork, processesWith, waitForGo } from "./support.js";

const node = await startNode();

describe.skipIf(cannotIsolate)("what isolated work sees", () => {
  test("its folder, its mounts, a fresh home and the system's programs, and nothing else", async () => {
    const { run } = await isolatedWork(node);
    const home = scratch({ ".ssh/id": "key", ".config/txco/profile.json": "{}", ".toolrc": "setting", "app/own": "" });
    const [shown, out, unshown] = [scratch({ file: "shown" }), scratch(), scratch({ file: "unshown" })];
    const absent = [
      `${node.data}/master.key`,
      `${home}/.ssh`,
      `${home}/.config`,
      unshown,
      "/etc/shadow",
      "/etc/ssl/private",
      "/sys",
    ];
    const script = `for path in ${absent.join(" ")}; do [ -e $path ] && echo "sees $path"; done
      for path in ${shown} /usr /etc / ~ /tmp ${out} .; do touch $path/made 2>/dev/null && echo "wrote $path"; done
      cat ${shown}/file ~/.toolrc; echo; pwd; ls -A ~`;
    const flags = `--sandbox github --mount ${shown} --mount ${out}:rw --mount ../.toolrc`;
    const { stdout, stderr } = await run(flags, script, {
      cwd: join(home, "app"),
      env: { HOME: home, XDG_CONFIG_HOME: "" },
    }).ended;
    expect(stderr).toBe("");
    expect(stdout).toBe(
      `wrote ${home}\nwrote /tmp\nwrote ${out}\nwrote .\nshownsetting\n${home}/app\n.toolrc\napp\nmade\n`,
    );
    expect([home, `${home}/app`, out].map((folder) => existsSync(`${folder}/made`))).toEqual([false, true, true]);
  });

  test("txco, by its name", async () => {
    const { start } = await isolatedWork(node);
    const { code, stdout } = await start("--sandbox github", ["txco", "caps", "list"]).ended;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("No capabilities") });
  });

  test("not a hidden folder that lies among the system's programs", async () => {
    expect(readdirSync("/usr/share")).not.toEqual([]);
    const view = new View({ mounts: [], hidden: ["/usr/share"] });
    const { ended } = startBubblewrap(view, { command: ["/bin/sh", "-c", "ls -A /usr/share >&2"] });
    expect(await ended).toEqual({ succeeded: true, said: "" });
  });

  test("only its own processes, which hold no folder open and have no capability", async () => {
    const { run } = await isolatedWork(node);
    const script = `for process in /proc/[0-9]*; do read -r name <$process/comm; echo $name; done
      for link in /proc/*/fd/*; do [ -d $link ] && echo "holds $link"; done; grep CapEff /proc/self/status`;
    const { stdout } = await run("--sandbox github", script).ended;
    expect(stdout).toBe("bwrap\ntxco-supervisor\nsh\nCapEff:\t0000000000000000\n");
  });

  test.skipIf(lacks("curl"))("no server of this machine, on a port or a socket", async () => {
    const { run } = await isolatedWork(node);
    const socket = join(scratch(), "own.sock");
    const servers = [{ host: "127.0.0.1", port: 0 }, { path: socket }].map((at) =>
      createServer((_, response) => response.end("hello")).listen(at),
    );
    onTestFinished(() => servers.forEach((server) => void server.close()));
    await Promise.all(servers.map((server) => server.listening || once(server, "listening")));
    const script = `curl -s http://127.0.0.1:${servers[0].address().port}/; echo $?; curl -s --unix-socket ${socket} http://own/; echo $?`;
    expect((await run("--sandbox github", script).ended).stdout).toBe("7\n7\n");
  });

  test("only TERM, the locale and what --pass-env names, none of which reaches bwrap or an argument list", async () => {
    const { start, cwd } = await isolatedWork(node, {
      files: { "SANDBOXES/loader.yaml": "values:\n  LD_PRELOAD: /missing.so\n  NODE_OPTIONS: --no-such-option\n" },
    });
    writeFiles(cwd, { script: `cat /proc/$$/environ >variables; echo up; ${waitForGo}` });
    const env = { TERM: "vt100", LANG: "C.UTF-8", LC_ALL: "C", LANGUAGE: "en", ASKED: "asked-for-0123", OTHER: "not" };
    const running = start("--sandbox github,loader --pass-env ASKED,UNSET", ["sh", "script"], { env });
    await running.prints(/up\n/);
    const bubblewraps = processesWith(cwd);
    expect(bubblewraps).toHaveLength(2);
    for (const pid of bubblewraps) {
      expect(readFileSync(`/proc/${pid}/environ`, "utf8")).toBe("");
      expect(readFileSync(`/proc/${pid}/cmdline`, "utf8")).not.toMatch(/asked-for|ghp_|v4\.public/);
    }
    writeFiles(cwd, { go: "" });
    expect((await running.ended).code).toBe(0);
    const variables = readFileSync(join(cwd, "variables"), "utf8").split("\0").slice(0, -1);
    expect(variables).toEqual(
      expect.arrayContaining([`GH_TOKEN=${values.GITHUB_PAT}`, "ASKED=asked-for-0123", "TERM=vt100"]),
    );
    expect(
      variables
        .map((each) => each.split("=")[0])
        .filter((name) => !/^(LC_|SHLVL)/.test(name))
        .sort()
        .join(" "),
    ).toBe(
      "ASKED GH_TOKEN HOME LANG LANGUAGE LD_PRELOAD NODE_OPTIONS PATH PWD TERM TXCO_BIN TXCO_GRANT_SOCK TXCO_RUN TXCO_RUN_GRANT",
    );
  });

  test.skipIf(lacks("git"))("it commits, and can neither change nor replace git's hooks and settings", async () => {
    const { run, cwd } = await isolatedWork(node);
    execFileSync("git", ["init", "-q", cwd]);
    rmSync(join(cwd, ".git/hooks"), { recursive: true, force: true });
    const before = readFileSync(join(cwd, ".git/config"), "utf8");
    const attempts = [
      "touch .git/hooks/pre-commit",
      "git config core.pager x",
      "echo >>.git/config",
      "mv .git old",
      "mv .git/hooks old",
      "rm .git/config",
    ];
    const script = `${attempts.map((attempt) => `(${attempt}) 2>/dev/null && echo "did ${attempt}"`).join("\n")}
      git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m inside`;
    expect(await run("--sandbox github", script).ended).toMatchObject({ code: 0, stdout: "" });
    expect(readFileSync(join(cwd, ".git/config"), "utf8")).toBe(before);
    expect(readdirSync(join(cwd, ".git/hooks"))).toEqual([]);
    expect(execFileSync("git", ["-C", cwd, "log", "--format=%s"]).toString()).toBe("inside\n");
  });
});

describe.skipIf(cannotIsolate)("what is refused, before anything is minted", async () => {
  if (cannotIsolate) return void test("needs bubblewrap");
  const { run, start, events } = await isolatedWork(node);
  const around = scratch({
    "home/file": "",
    "config/txco/profile.json": "{}",
    "project/data/heads/x": "",
    "project/data/lock": "",
  });
  const deep = scratch();
  await startNode({ data: join(deep, "var/lib/txco") });
  const [links, linked, repository] = [scratch(), scratch(), scratch({ ".git/config": "", "hooks/x": "" })];
  symlinkSync(join(node.data, ".."), join(links, "data"));
  symlinkSync(around, join(links, "around"));
  symlinkSync(join(node.data, ".."), join(linked, "state"));
  symlinkSync("../hooks", join(repository, ".git/hooks"));
  const env = { HOME: join(links, "around/home"), XDG_CONFIG_HOME: join(around, "config") };

  test.each([
    [
      "a folder around the data folder",
      "",
      { cwd: join(node.data, "..") },
      /working directory .* contains the chassis's data folder/,
    ],
    ["a link to that", `--mount ${links}/data`, {}, /contains the chassis's data folder/],
    [
      "a link that the data folder is named by",
      "",
      { cwd: linked, env: { TXCO_DATA: `${linked}/state/data` } },
      /data folder/,
    ],
    ["a file of the data folder", `--mount ${node.data}/master.key`, {}, /is in the chassis's data folder/],
    ["a data folder that nothing names", "", { cwd: join(around, "project") }, /contains a chassis's data folder/],
    ["a running chassis's, however deep", "", { cwd: deep }, /contains the chassis's data folder/],
    ["the home, which is named by a link", "", { cwd: join(around, "home") }, /contains your home/],
    ["the profile", `--mount ${around}/config:rw`, {}, /contains your txco profile/],
    ["the root", "--mount /", {}, /contains your home/],
    ["other processes", "--mount /proc/self", {}, /this machine's processes/],
    ["hooks that are a link", "", { cwd: repository }, /hooks is a link/],
    ["a mount that is missing", "--mount missing", {}, /missing does not exist/],
    ["the caller's credential", "--pass-env TXCO_TOKEN", {}, /your own authority/],
    ["a value in place of a name", "--pass-env A=hunter2", {}, /^(?!.*hunter2).*names of variables/],
  ])("%s", async (_, flags, options, message) => {
    const { ended } = run(`--sandbox github ${flags}`.trim(), "echo ran", {
      ...options,
      env: { ...env, ...options.env },
    });
    expect(await ended).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  });

  test("--mount without --isolate", async () => {
    const { code, stderr } = await node.cli(["run", "--sandbox", "github", "--mount", "/usr", "--", "true"]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: "txco: --mount and --pass-env need --isolate\n" });
  });

  function folderWith(name, script) {
    const folder = join(scratch(), "bin");
    mkdirSync(folder);
    writeFiles(folder, { [name]: `#!/bin/sh\n${script}\n` });
    chmodSync(join(folder, name), 0o755);
    return { folder, env: { PATH: `${folder}:${process.env.PATH}` } };
  }

  test("a program that it would not see, with the flags that show it", async () => {
    const { folder, env } = folderWith("tool", "echo ran");
    const { code, stderr } = await start("--sandbox github", ["tool"], { env }).ended;
    expect({ code, stderr }).toEqual({
      code: 127,
      stderr: expect.stringContaining(`Add: --mount ${folder} --pass-env PATH`),
    });
    const other = await isolatedWork(node);
    expect(
      (await other.start(`--sandbox github --mount ${folder} --pass-env PATH`, ["tool"], { env }).ended).stdout,
    ).toBe("ran\n");
  });

  // A stand-in for bwrap says what the real one does on such a machine.
  test.each([
    ["No permissions to create a new namespace", "sysctl -w user.max_user_namespaces"],
    ["loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"],
    ["Can't mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"],
    ["Unknown option --bind-fd", "bubblewrap 0.10 or later"],
  ])("where bwrap says `%s`, with the cure", async (said, cure) => {
    const { env } = folderWith("bwrap", `echo "bwrap: ${said}" >&2; exit 1`);
    expect(await run("--sandbox github", "echo ran", { env }).ended).toMatchObject({
      code: 69,
      stdout: "",
      stderr: expect.stringContaining(cure),
    });
  });

  test("inside other isolation, where user namespaces really are off", async () => {
    const other = await isolatedWork(node);
    const { code, stderr } = await other.run("--sandbox github", '"$TXCO_BIN" run --isolate --sandbox github -- true')
      .ended;
    expect({ code, stderr }).toEqual({ code: 69, stderr: expect.stringContaining("Turn user namespaces on") });
  });

  test("where bwrap is missing, or is only in a folder that work can write to", async () => {
    const { folder } = folderWith("bwrap", "echo planted");
    const options = { cwd: join(folder, ".."), env: { PATH: folder, TXCO_NODE: process.execPath } };
    expect(await run("--sandbox github", "echo ran", options).ended).toMatchObject({
      code: 69,
      stderr: expect.stringContaining("apt install bubblewrap"),
    });
  });

  test("none of those minted", async () => expect(await events("RunGrantMinted")).toEqual([]));
});
