// A thread that asks for one release after another until it is told to stop, and then answers the slowest, in ms.
// The benchmark's own thread is busy with the large requests of the neighbour, which would pass for slow releases.
import { parentPort, workerData } from "node:worker_threads";
import { TxcoClient } from "../dist/client/index.js";

const { url, token, warmUps } = workerData;
const client = new TxcoClient({ url });
const release = () => client.open(token, ["github"]);
for (let done = 0; done < warmUps; done++) await release();

let [running, slowestMs] = [true, 0];
parentPort.once("message", () => (running = false)).postMessage("warm");
while (running) {
  const started = performance.now();
  await release();
  slowestMs = Math.max(slowestMs, performance.now() - started);
}
parentPort.postMessage(slowestMs);
