// Each session at the keyboard must go the same way with `$RUN` empty, as `txco run`, and as `txco run --isolate`.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { statusOf } from "../../src/cli/run/process-table.js";
import { pidOutside } from "../../src/isolation/pids.js";
import { cannotIsolate } from "../isolation/support.js";
import { txcoBin } from "../support/processes.js";
import { lacks } from "../support/scratch.js";
import { interactiveShell, patiently, secret, startWrapper } from "./wrapper.js";

const { env, node } = await startWrapper();
const keys = { interrupt: "\x03", suspend: "\x1a", end: "\x04" };
const files = {
  echoes: 'echo "$$ $(readlink /proc/$$/ns/pid)" >pid; echo up; while read -r line; do echo "got $line"; done; exit 7',
  waits: 'echo "$$ $(readlink /proc/$$/ns/pid)" >pid; echo up; exec sleep 100',
  asks: `stty -echo </dev/tty; exec 3</dev/tty; printf 'Password: ' >/dev/tty; read -r typed <&3; stty echo <&3
    echo "typed \${#typed}, piped $(cat)"; echo "holds $GH_TOKEN" >/dev/tty`,
  loop: 'for round in 1 2; do $RUN sh waits; done; echo "went"-on',
  around: '$RUN sh "$1"; echo "after $?"',
};

/** The program's pid as this process sees it, or 0 once it has gone. */
function pidIn({ cwd }) {
  const [own, namespace] = readFileSync(join(cwd, "pid"), "utf8").trim().split(" ");
  return pidOutside(namespace, Number(own)) ?? 0;
}

const stateIs = (shell, state) => expect.poll(() => statusOf(pidIn(shell))?.state, patiently).toBe(state);

describe
  .skipIf(process.platform !== "linux" || lacks("bash"))
  .each([
    ["alone", { ...env, RUN: "" }],
    ["under txco run", env],
    ...(cannotIsolate ? [] : [["isolated", { ...env, RUN: env.RUN.replace(/--$/, "--isolate --") }]]),
  ])("%s", (_, variables) => {
  const open = (more) => interactiveShell(variables, { ...files, ...more });

  test.each(["$RUN sh echoes", "sh around echoes"])("Ctrl-Z stops `%s`, and fg goes on, twice", async (line) => {
    const shell = await open();
    await shell.type(`${line}\n`, "up\n");
    for (const word of ["one", "two"]) {
      await shell.type(keys.suspend, "Stopped", "ready> ");
      await stateIs(shell, "T");
      await shell.type("fg\n", "echoes\n");
      await stateIs(shell, "S");
      await shell.type(`${word}\n`, `got ${word}\n`);
    }
    await shell.type(keys.end, "ready> ");
    await shell.type('echo "status $?"\n', line.startsWith("sh") ? "status 0" : "status 7");
  });

  test.each(["$RUN sh waits", "$RUN sh waits </dev/null", "$RUN sh waits 2>&1 | cat"])(
    "`%s` can be stopped, sent to the background and killed",
    async (line) => {
      const shell = await open();
      await shell.type(`${line}\n`, "up\n");
      await shell.type(keys.suspend, "Stopped", "ready> ");
      await stateIs(shell, "T");
      await shell.type("bg\n", "ready> ");
      await stateIs(shell, "S");
      await shell.type('kill %1; wait %1; echo "status $?"\n', "status 143");
      await stateIs(shell, undefined);
    },
  );

  test("a program in raw mode gets Ctrl-C as a key, and can stop itself", async () => {
    const editor = `stty raw -echo; echo up; key=$(head -c1 | od -An -tx1); stty sane; kill -TSTP 0; echo "key$key"`;
    const shell = await open({ editor });
    await shell.type("sh around editor\n", "up\n");
    await shell.type(keys.interrupt, "Stopped", "ready> ");
    await shell.type("fg\n", "key 03\n", "after 0\n");
  });

  test("a job that starts in the background reads the keyboard after fg", async () => {
    const shell = await open();
    await shell.type("$RUN sh echoes &\n", "up\n");
    await shell.type("fg\n", "sh echoes\n");
    await shell.type("late\n", "got late\n");
    await shell.type(keys.end, "ready> ");
  });

  test("a program that is stopped and continued by its pid leaves its script running", async () => {
    const shell = await open();
    await shell.type("sh around echoes\n", "up\n");
    process.kill(pidIn(shell), "SIGSTOP");
    await stateIs(shell, "T");
    process.kill(pidIn(shell), "SIGCONT");
    await shell.type("more\n", "got more\n");
    await shell.type(keys.end, "after 7\n");
  });

  test.each([files.loop, "bash loop", "sh loop", "bash loop </dev/null"])(
    "Ctrl-C ends the loop in `%s`",
    async (line) => {
      const shell = await open();
      await shell.type(`${line}\n`, "up\n");
      await shell.type(keys.interrupt, "ready> ");
      await shell.type('echo "status $?"\n', "status 130");
      await stateIs(shell, undefined);
      expect(shell.screen()).not.toContain("went-on");
    },
  );

  test("a loop goes on past a program that handles Ctrl-C", async () => {
    const shell = await open({ waits: "trap 'exit 130' INT; echo up; while :; do sleep 0.05; done" });
    await shell.type("bash loop\n", "up\n");
    await shell.type(keys.interrupt, "up\n");
    await shell.type(keys.interrupt, "went-on");
  });

  test.each(["", ">out 2>&1; cat out"])("a password prompt works with stdin piped %s", async (redirection) => {
    const shell = await open();
    await shell.type(`echo data | $RUN sh asks ${redirection}\n`, "Password: ");
    await shell.type("hunter2\n", "ready> ");
    expect(shell.screen()).toContain("typed 7, piped data\n");
    expect(shell.screen()).toContain(variables.RUN ? "holds [REDACTED]\n" : "holds \n");
    expect(shell.screen()).not.toMatch(new RegExp(`hunter2|${secret}`));
  });

  test("with stdin redirected, keys that the program does not ask for are left to others", async () => {
    const shell = await open({ busy: "echo up; while [ ! -e go ]; do sleep 0.05; done" });
    await shell.type("$RUN sh busy </dev/null\n", "up\n");
    await shell.type('echo "typed"-ahead\n', "-ahead\n");
    writeFileSync(join(shell.cwd, "go"), "");
    await shell.shows("typed-ahead\n");
  });
});

test.skipIf(lacks("bash"))("Ctrl-C at the prompt for a secret ends a loop too", async () => {
  const shell = await interactiveShell(env);
  await shell.type(`for name in FIRST SECOND; do ${txcoBin} secrets set $name; done\n`, "done\n", "FIRST");
  await shell.type(keys.interrupt, "cancelled", "ready> ");
});

test("every run above closed its grant", async () => {
  const live = async () => (await node.client.call("delegate/list", { live: true })).items;
  await expect.poll(live, patiently).toEqual([]);
});
