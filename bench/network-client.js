// The load of bench/network.ts. It knows nothing of txco: under `txco run` it has no key, and is led to the proxy.
import { once } from "node:events";
import { Agent, get } from "node:https";

const [origin, seconds, mebibytes] = process.argv.slice(2);
const agent = new Agent({ keepAlive: true });
const authorization = `Bearer ${process.env.API_KEY ?? "none"}`;

async function ask(path, headers) {
  const [response] = await once(get(origin + path, { agent, headers: { authorization, ...headers } }), "response");
  if (response.statusCode !== 200) throw new Error(`${path} answered ${response.statusCode}`);
  return response;
}

const small = async () => once((await ask("/small")).resume(), "end");

async function download(size) {
  let bytes = 0;
  const response = await ask("/large", { "x-mebibytes": size });
  await once(
    response.on("data", ({ length }) => (bytes += length)),
    "end",
  );
  if (bytes !== size * 1024 * 1024) throw new Error(`only ${bytes} bytes arrived`);
}

async function microsecondsOf(work) {
  const started = performance.now();
  await work();
  return 1000 * (performance.now() - started);
}

/** How long each turn took, with this many at once. */
async function repeat(connections, turn) {
  const [times, end] = [[], performance.now() + 1000 * seconds];
  const keepGoing = async () => {
    while (performance.now() < end) times.push(await turn());
  };
  await Promise.all(Array.from({ length: connections }, keepGoing));
  return times.sort((a, b) => a - b);
}

/** Each stream is left open, so its connection is lost. A small request opens the next one beforehand. */
async function firstEvent() {
  await small();
  let response;
  const took = await microsecondsOf(async () => once((response = await ask("/events")), "data"));
  response.destroy();
  return took;
}

await download(Math.ceil(mebibytes / 8));
console.log("warm");
const downloadRate = (1e6 * mebibytes) / (await microsecondsOf(() => download(Number(mebibytes))));
console.log("downloaded");

const median = (times) => times[times.length >> 1];
const timedSmall = () => microsecondsOf(small);
await repeat(64, timedSmall);
const rate = (await repeat(64, timedSmall)).length / seconds;
const medianUs = median(await repeat(1, timedSmall));
const firstEventUs = median(await repeat(1, firstEvent));
console.log(JSON.stringify({ downloadRate, rate, medianUs, firstEventUs }));
agent.destroy();
