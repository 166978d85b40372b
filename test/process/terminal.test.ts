import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { spawn } from "node-pty";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../support/scratch.js";
import { awkwardBytes } from "../support/stand-in-chassis.js";

const runner = [process.execPath, fileURLToPath(new URL("runner.js", import.meta.url))];

/** Runs a shell line on a real terminal. In it, `run` starts `script` under runChild. */
function onTerminal(line, script, env = {}) {
  const cwd = scratch({ script });
  // The last `read` keeps the terminal open, since node-pty drops output that is unread when its program ends.
  const command = `run() { "$NODE" "$RUNNER" sh script; }; ${line}; echo "[exit $?]"; read -r never`;
  const [NODE, RUNNER] = runner;
  const terminal = spawn("/bin/sh", ["-c", command], {
    cwd,
    cols: 91,
    rows: 33,
    env: { PATH: process.env.PATH, NODE, RUNNER, ...env },
  });
  onTestFinished(() => terminal.kill("SIGHUP"));
  let screen = "";
  terminal.onData((text) => {
    screen += text;
  });
  const shows = (text) => expect.poll(() => screen, { timeout: 30_000, interval: 10 }).toContain(text);
  const ended = async () => {
    await expect.poll(() => screen, { timeout: 30_000, interval: 10 }).toMatch(/\[exit \d+]\r\n$/);
    return screen;
  };
  return { terminal, shows, ended, file: (name) => readFileSync(join(cwd, name)) };
}

test("prompts: the program has a terminal, its prompt shows at once, and masking holds", async () => {
  const script = `[ -t 0 ] && [ -t 1 ] && [ -t 2 ] || exit 1
    stty -echo; printf "Password: " >/dev/tty; read -r typed </dev/tty; echo "$typed $KEY" >/dev/tty; echo "$KEY" >&2; exit 4`;
  const { terminal, shows, ended } = onTerminal("run", script);
  await shows("Password: ");
  terminal.write("héllo\r");
  expect(await ended()).toBe("Password: héllo [REDACTED]\r\n[REDACTED]\r\n[exit 4]\r\n");
});

test("a control sequence shows whole, and once, though its last letter could start a secret", async () => {
  const script = `stty -echo; printf '\\033[s'; read -r go; printf 'o\\033[s'; read -r go; printf %s "\${KEY#s}"`;
  const { terminal, shows, ended } = onTerminal("run", script);
  for (const text of ["\x1b[s", "o\x1b[s"]) {
    await shows(text);
    terminal.write("\r");
  }
  expect(await ended()).toBe("\x1b[so\x1b[s[REDACTED][exit 0]\r\n");
});

test("exact bytes reach a program on a terminal, and stay masked when LF becomes CRLF", async () => {
  const { ended, file } = onTerminal("run", 'printf %s "$KEY" | tee got', {
    OPENED_KEY: awkwardBytes.toString("base64"),
  });
  expect(await ended()).toBe("[REDACTED][exit 0]\r\n");
  expect(file("got")).toEqual(awkwardBytes);
});

test.each(["run", "run </dev/null", "run 2>&1 | cat"])(
  "under `%s` the program follows the terminal's size",
  async (line) => {
    const script = `size() { if [ -t 0 ]; then stty size; else stty size <&1; fi; }
    trap 'size; exit' WINCH; size; while :; do sleep 0.05; done`;
    const { terminal, shows, ended } = onTerminal(line, script);
    await shows("33 91\r\n");
    terminal.resize(120, 40);
    expect(await ended()).toBe("33 91\r\n40 120\r\n[exit 0]\r\n");
  },
);

test.each(["run", "run </dev/null"])("signals: under `%s` Ctrl-C reaches the program", async (line) => {
  const script = "trap 'echo caught; exit 9' INT; echo up; while :; do sleep 0.05; done";
  const { terminal, shows, ended } = onTerminal(`trap : INT; ${line}`, script);
  await shows("up\r\n");
  terminal.write("\x03");
  expect((await ended()).replace("^C", "").replaceAll("\r\r", "\r")).toBe("up\r\ncaught\r\n[exit 9]\r\n");
});

test("the terminal's settings are restored, even after a program that is killed in raw mode", async () => {
  const { ended, file } = onTerminal("stty -g >before; run; echo $? >code; stty -g >after", "stty raw; kill -KILL $$");
  await ended();
  expect([String(file("code")), String(file("after"))]).toEqual(["137\n", String(file("before"))]);
});

test("piped streams stay separate and exact beside a terminal", async () => {
  const script = `for fd in 0 1 2; do [ -t $fd ] && kinds=\${kinds}t || kinds=\${kinds}p; done
    [ -t 0 ] || cat; printf "out $kinds $KEY\\n\\377"; echo "err $KEY" >&2`;
  const redirected = onTerminal("run >out", script);
  expect(await redirected.ended()).toBe("err [REDACTED]\r\n[exit 0]\r\n");
  expect(redirected.file("out").toString("latin1")).toBe("out tpt [REDACTED]\n\xff");

  const piped = onTerminal("printf 'in\\003 ' | run 2>err", script);
  expect(await piped.ended()).toBe("in\x03 out ptp [REDACTED]\r\n\ufffd[exit 0]\r\n");
  expect(String(piped.file("err"))).toBe("err [REDACTED]\n");
});

test("a long paste and long output both arrive whole", async () => {
  const { terminal, shows, ended, file } = onTerminal("run", "stty -echo; echo up; seq 30000; cat >got; seq 30000");
  const lines = Array.from({ length: 30_000 }, (_, index) => `${index + 1}\n`).join("");
  await shows("up\r\n");
  terminal.write(`${lines}\x04`);
  expect((await ended()) === `up\n${lines}${lines}[exit 0]\n`.replaceAll("\n", "\r\n")).toBe(true);
  expect(String(file("got")) === lines).toBe(true);
});

test("a background job that keeps the terminal open does not hold the exit up", async () => {
  const { ended, file } = onTerminal("run", "trap '' HUP; sleep 100 & echo $! >pid; echo done");
  expect(await ended()).toBe("done\r\n[exit 0]\r\n");
  process.kill(Number(file("pid")));
});

test.skipIf(process.platform !== "linux")("as a background job it runs without being stopped", async () => {
  const { ended } = onTerminal("set -m; run & wait $!", 'echo "$KEY"');
  expect(await ended()).toMatch(/^\[REDACTED]\r\n.*\[exit 0]/s);
});
