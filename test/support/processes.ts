import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { atEnd } from "./clean-up.js";

export const txcoBin = fileURLToPath(new URL("../../bin/txco", import.meta.url));

/** The developer's own settings and sign-ins must not reach a test, and an extra CA file slows every Node start. */
export function cleanEnv(env = {}) {
  const own = /^(TXCO_|ACTIONS_ID_TOKEN_|NODE_EXTRA_CA_CERTS$)/;
  const kept = Object.entries(process.env).filter(([name]) => !own.test(name));
  return { ...Object.fromEntries(kept), XDG_CONFIG_HOME: "/nonexistent", ...env };
}

/** Starts a program, and gathers what it prints. Whatever still runs when the test file ends is killed. */
export function start(program, args, { env, input, cwd, stderr = "pipe" } = {}) {
  const child = spawn(program, args, { env: cleanEnv(env), cwd, stdio: ["pipe", "pipe", stderr] });
  atEnd(() => child.kill("SIGKILL"));
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream]?.setEncoding("utf8").on("data", (text) => {
      printed[stream] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...printed }));

  /** Resolves once either stream matches, and rejects if the program ends first. */
  const prints = (pattern) =>
    new Promise((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(printed.stdout) ?? pattern.exec(printed.stderr);
        if (match === null) return;
        child.stdout.off("data", look);
        child.stderr?.off("data", look);
        resolve(match);
      };
      child.stdout.on("data", look);
      child.stderr?.on("data", look);
      ended.then(({ code, stderr }) => reject(new Error(`ended with ${code} before printing ${pattern}: ${stderr}`)));
      look();
    });

  const stop = (signal = "SIGTERM") => {
    child.kill(signal);
    return ended;
  };
  return { child, printed, ended, prints, stop };
}

/** Runs `txco` to its end, and answers `{code, stdout, stderr}`. */
export function txco(args, options) {
  return start(txcoBin, args, options).ended;
}

function canListen(port: number) {
  return new Promise<boolean>((resolve, reject) => {
    const server = createServer().listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
    server.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(false) : reject(error),
    );
  });
}

/**
 * Loopback addresses for a program that cannot choose its own ports, or that must find one free again. They are below
 * those of PostgreSQL's tests and those that the system hands out, and each of two workers has its own, so that no other
 * test takes one meanwhile.
 */
export async function freeAddresses(count: number) {
  const ports = new Set<number>();
  const first = 11_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 2) * 2000;
  while (ports.size < count) {
    const port = first + randomInt(2000);
    if (await canListen(port)) ports.add(port);
  }
  return [...ports].map((port) => `127.0.0.1:${port}`);
}
