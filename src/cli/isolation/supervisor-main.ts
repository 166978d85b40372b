// The launcher's helper inside isolation. bubblewrap passes on no signal and does not say how a program ended, so this
// starts the program as `txco run` would, and reports on it. It holds nothing that the work may not have.

import { EventEmitter, once } from "node:events";
import { closeSync, mkdirSync, readSync, renameSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import {
  bridgePort,
  type Encoded,
  type Order,
  programDescriptors,
  type Report,
  terminalInside,
} from "../../isolation/protocol.js";
import { type Job, startAsLeader, startUnderShell } from "../run/job.js";

function report(content: Report): void {
  writeFileSync(1, `${JSON.stringify(content)}\n`);
}

/** Blocks until one or more whole lines have come. */
function readLines(): string {
  const chunks: Buffer[] = [];
  while (chunks.at(-1)?.at(-1) !== 0x0a) {
    const chunk = Buffer.allocUnsafe(64 * 1024);
    const length = readSync(0, chunk);
    if (length === 0) process.exit(1);
    chunks.push(chunk.subarray(0, length));
  }
  return Buffer.concat(chunks).toString();
}

function decoded(values: Encoded): Map<string, Buffer> {
  return new Map(values.map(([name, base64]) => [name, Buffer.from(base64, "base64")]));
}

/** A program that reads the file meanwhile gets the old bytes or the new. */
function rewrite(files: Encoded): void {
  for (const [path, bytes] of decoded(files)) {
    try {
      const draft = `${path}.txco-new`;
      writeFileSync(draft, bytes, { mode: 0o600, flag: "wx" });
      renameSync(draft, path);
    } catch {
      // The work has removed the folder, or put something of its own in the way.
    }
  }
}

/** Takes the launcher's messages from here on. The answer emits `resume` at each empty line. */
function listen(received: readonly string[]): EventEmitter {
  const launcher = new EventEmitter();
  const take = (line: string): void => void (line === "" ? launcher.emit("resume") : rewrite(JSON.parse(line)));
  for (const line of received) take(line);
  createInterface({ input: process.stdin }).on("line", take);
  return launcher;
}

/** Few clients can take a unix socket as their proxy. */
async function startBridge(path: string): Promise<void> {
  const bridge = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const gateway = connect({ path, allowHalfOpen: true });
    client.on("error", () => gateway.destroy()).pipe(gateway);
    gateway.on("error", () => client.resetAndDestroy()).pipe(client);
  });
  await once(bridge.listen(bridgePort, "127.0.0.1"), "listening");
}

async function start({ argv, env, exactEnv, cwd, files, bridge, prelude = [], terminal }: Order): Promise<Job> {
  for (const [path, bytes] of decoded(files)) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, bytes, { mode: 0o600, flag: "wx" });
  }
  if (bridge !== undefined) await startBridge(bridge);
  const options = { argv, env, exactEnv: decoded(exactEnv), cwd, prelude, stdio: [...programDescriptors] };
  if (terminal === "job_control") return startUnderShell(options, terminalInside);
  return startAsLeader(options, terminal && terminalInside);
}

async function supervise(): Promise<void> {
  const order = JSON.parse(readLines());
  report({ event: "ready" });
  const job = await start(order);
  for (const descriptor of programDescriptors) closeSync(descriptor);
  report({ event: "started", pid: job.pid, session: job.session });
  // While this blocks, even a program that has ended keeps its pid, for the launcher to look up.
  const launcher = listen(readLines().split("\n"));
  const ending = await job.ended(async (signal) => {
    report({ event: "stopped", signal });
    await once(launcher, "resume");
  });
  report({ event: "ended", ...ending });
}

// Work that ends its own servers with `pkill node` must not end itself.
process.title = "txco-supervisor";
supervise()
  .catch(({ code, message }: NodeJS.ErrnoException) => report({ event: "failed", code: String(code), message }))
  // The launcher ends this process with all the others, and so knows when they are gone.
  .then(() => process.stdin.resume().on("close", () => process.exit()));
