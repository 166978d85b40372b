import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { startOrigin } from "../test/support/origin.js";
import { start } from "../test/support/processes.js";
import { principal, setSecret, setUpRelease, stack } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atLeast, atMost, type Figure, memoryMiB } from "./figures.js";
import { indexCaughtUp, secretValue, startOurs } from "./ours.js";
import { medians, rounds, seconds } from "./wrk.js";

const client = fileURLToPath(new URL("network-client.js", import.meta.url));
const mebibytes = Number(process.env.BENCH_MIB ?? 1024);
const block = randomBytes(1024 * 1024);
const answer = JSON.stringify({
  items: Array.from({ length: 10 }, (_, id) => ({ id, title: `An issue, number ${id}` })),
});

/** Any request without the secret fails, so the two sides do the same work. */
function api({ url, headers }, response) {
  if (headers.authorization !== `Bearer ${secretValue}`) return response.writeHead(401).end();
  if (url === "/events") return response.writeHead(200, { "content-type": "text/event-stream" }).write("data: {}\n\n");
  if (url !== "/large") return response.writeHead(200, { "content-type": "application/json" }).end(answer);
  Readable.from(Array(Number(headers["x-mebibytes"])).fill(block)).pipe(response);
}

/** The same client against one HTTPS origin: through `txco run`'s proxy and the chassis, and directly. */
export async function network(): Promise<Figure[]> {
  const { origin, ca, caFile } = await startOrigin(api);
  const node = await startOurs();
  const sandbox = JSON.stringify({ network: { [origin]: { secret: "API_KEY", allow: ["GET /*"], ca } } });
  await setUpRelease(node.client, { files: { "SANDBOXES/api.yaml": sandbox } });
  await setSecret(node.client, "API_KEY", secretValue);
  await node.client.call("grant/put", { principal, kind: "secret", name: "API_KEY", verbs: "use" }, { stack });

  const program = [process.execPath, client, origin, `${seconds}`, `${mebibytes}`];
  const run = `run --stack ${stack} --principal ${principal} --sandbox api --budget 1000000 --ttl 3600 --`.split(" ");
  async function figuresOf(running, pids: number[]) {
    const peaks = () => pids.map((pid) => memoryMiB(pid, "VmHWM"));
    await running.prints(/^warm$/m);
    const [chassisBefore = 0, runBefore = 0] = peaks();
    await running.prints(/^downloaded$/m);
    const [chassisAfter = 0, runAfter = 0] = peaks();
    const { code, stdout, stderr } = await running.ended;
    if (code !== 0) throw new Error(`The load failed:\n${stderr}`);
    return { ...JSON.parse(stdout.slice(stdout.indexOf("{"))), chassisBefore, runBefore, chassisAfter, runAfter };
  }

  const [through, direct] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const work = node.startCli([...run, ...program], { cwd: scratch() });
    through.push(await figuresOf(work, [node.process.child.pid, work.child.pid]));
    await indexCaughtUp(node);
    const env = { NODE_EXTRA_CA_CERTS: caFile, API_KEY: secretValue };
    direct.push(await figuresOf(start(program[0], program.slice(1), { env }), []));
  }
  const [ours, bare] = [medians(through), medians(direct)];
  const compared = (measure: string, name: string) => ({ measure, value: ours[name], against: bare[name] });
  // Later rounds begin at the peak that the first round's load left.
  const [first] = through;
  return [
    compared("Median on one connection (µs), against direct", "medianUs"),
    { measure: "  what the network adds (µs)", value: ours.medianUs - bare.medianUs, target: atMost(5000) },
    compared("Requests a second on 64 connections, against direct", "rate"),
    { measure: "  through the network", value: ours.rate, target: atLeast(1000) },
    compared("First event of a stream (µs), against direct", "firstEventUs"),
    { measure: "  what the network adds (µs)", value: ours.firstEventUs - bare.firstEventUs, target: atMost(20_000) },
    compared(`MiB a second in a download of ${mebibytes} MiB, against direct`, "downloadRate"),
    {
      measure: "The chassis's peak (MiB) after it, against after an eighth",
      value: first.chassisAfter,
      against: first.chassisBefore,
    },
    { measure: "The same for txco run", value: first.runAfter, against: first.runBefore },
  ];
}
