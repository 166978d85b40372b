// The launcher's helper inside isolation. bubblewrap passes on no signal and does not say how a program ended, so this
// starts the program as `txco run` would, and reports on it. It holds nothing that the work may not have.
import { once } from "node:events";
import { closeSync, mkdirSync, read, readSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname } from "node:path";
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

/** The launcher sends nothing more until this process has reported. */
function readLine(): string {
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
  const order = JSON.parse(readLine());
  report({ event: "ready" });
  const job = await start(order);
  for (const descriptor of programDescriptors) closeSync(descriptor);
  report({ event: "started", pid: job.pid, session: job.session });
  // While this blocks, even a program that has ended keeps its pid, for the launcher to look up.
  readLine();
  const ending = await job.ended((signal) => {
    report({ event: "stopped", signal });
    return new Promise((resume) => read(0, () => resume()));
  });
  report({ event: "ended", ...ending });
}

// Work that ends its own servers with `pkill node` must not end itself.
process.title = "txco-supervisor";
supervise()
  .catch(({ code, message }: NodeJS.ErrnoException) => report({ event: "failed", code: String(code), message }))
  // The launcher ends this process with all the others, and so knows when they are gone.
  .then(() => read(0, () => process.exit()));
