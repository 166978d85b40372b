import { cpSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/scratch.js";
import { type Figure, memoryMiB, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { measure, opening, runTokens, startOurs } from "./ours.js";

const explanations = 200;

export async function replay(): Promise<Figure[]> {
  const data = join(scratch(), "data");
  cpSync(await longHistory(1_000_000), data, { recursive: true });
  const node = await startOurs({ data });
  const replayed = async () => {
    const report = await node.client.call("audit/replay", {});
    if (report.matched !== report.decisions) throw new Error(`The replay failed: ${JSON.stringify(report)}`);
    return report.events;
  };
  await node.client.call("audit/explain", { position: 0 });

  let events = 0;
  const replayMs = await timed(async () => (events = await replayed()));
  const peakMiB = memoryMiB(node.process.child.pid, "VmHWM");

  const explainMs = [];
  for (let step = 0; step < explanations; step++) {
    const position = Math.floor((events * step) / explanations);
    explainMs.push(await timed(() => node.client.call("audit/explain", { position })));
  }
  explainMs.sort((a, b) => a - b);

  const load = opening(node, await runTokens(node, 16), 16);
  const quiet = await measure(node, load, 3);
  const [busy] = await Promise.all([measure(node, load, 3), replayed()]);
  await node.stop();
  return [
    { measure: "Replay at 1,000,000 events (events/s)", value: (1000 * events) / replayMs },
    { measure: "The chassis's peak memory by then (MiB)", value: peakMiB },
    { measure: "Releases/s during a replay, against none", value: busy.rate, against: quiet.rate },
    { measure: "p50 of an explanation (ms)", value: explainMs[explanations / 2] },
    { measure: `The slowest of ${explanations} (ms)`, value: explainMs[explanations - 1] },
  ];
}
