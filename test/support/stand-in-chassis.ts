import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { scratch } from "./scratch.js";

export const launcher = fileURLToPath(new URL("../../bin/txco", import.meta.url));

/** Quotes, substitutions, backslashes, a final newline, and every byte but NUL, so not UTF-8. */
export const awkwardBytes = Buffer.concat([
  Buffer.from("it's \"$(echo run)\" `echo run` $HOME \\n \\' \r\n"),
  Buffer.from(Array.from({ length: 255 }, (_, index) => index + 1)),
  Buffer.from("\\\n\n"),
]);

/** The answer to an opening that sets these variables. */
export function opened(variables) {
  const env = Object.entries(variables).map(([name, value]) => [name, Buffer.from(value).toString("base64")]);
  return { status: 200, headers: {}, body: Buffer.from(JSON.stringify({ ok: true, env: Object.fromEntries(env) })) };
}

export function failed(status, error, headers = {}) {
  return { status, headers, body: Buffer.from(JSON.stringify({ ok: false, error })) };
}

/** A stand-in for the grant socket that gives one fixed answer and keeps what it was asked. */
export async function standInChassis(answer) {
  const socketPath = join(scratch(), "grant.sock");
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(String(await buffer(request)));
    requests.push({ method: request.method, path: request.url, token: request.headers["txco-run-grant"], body });
    if (answer === "hang up") request.socket.destroy();
    else response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  await once(server.listen(socketPath), "listening");
  onTestFinished(() => void server.close());
  return { requests, env: { PATH: process.env.PATH, TXCO_RUN_GRANT: "the-token", TXCO_GRANT_SOCK: socketPath } };
}

/** Everything a started process prints, and how it ends. */
export async function finished(child) {
  const [bytes, stderr, [code, signal]] = await Promise.all([
    buffer(child.stdout),
    buffer(child.stderr),
    once(child, "exit"),
  ]);
  return { pid: child.pid, code, signal, bytes, stdout: String(bytes), stderr: String(stderr) };
}

export function runToEnd([program, ...args], env, options = {}) {
  return finished(spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"], ...options }));
}
