import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { promisify } from "node:util";
import { atMost, type Figure, memoryMiB, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, measure, opening, runTokens, startOurs } from "./ours.js";
import { medians, rounds } from "./wrk.js";

/** On a copy, so that the load does not lengthen the history for the next round. */
async function once(history: string) {
  const data = `${history}-copy`;
  cpSync(history, data, { recursive: true });
  await promisify(execFile)("sync");
  let node;
  const startMs = await timed(async () => (node = await startOurs({ data })));
  await indexCaughtUp(node);
  const idleMiB = memoryMiB(node.process.child.pid);
  const tokens = await runTokens(node, 64);
  await measure(node, opening(node, tokens, 64), 1);
  const alone = await measure(node, opening(node, tokens, 1), 2);
  const crowded = await measure(node, opening(node, tokens, 64), 2);
  const peakMiB = memoryMiB(node.process.child.pid, "VmHWM");
  await node.stop();
  rmSync(data, { recursive: true });
  return { startMs, idleMiB, peakMiB, aloneMs: alone.p50Ms, crowdedMs: crowded.p50Ms };
}

export async function growth(): Promise<Figure[]> {
  return compared([await longHistory(1_000_000), await longHistory(100_000)], "at 1,000,000 events against 100,000");
}

/** The data folder with more history, against the one with less. */
export async function compared(histories: [string, string], which: string): Promise<Figure[]> {
  const runs = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const [index, history] of histories.entries()) runs[index].push(await once(history));
  }
  const [long, short] = runs.map(medians);
  return Object.entries({
    startMs: `Start-up (ms), ${which}`,
    idleMiB: "Memory at rest (MiB)",
    peakMiB: "Peak memory under load (MiB)",
    aloneMs: "p50 of a release, one connection (ms)",
    crowdedMs: "p50 of a release, 64 connections (ms)",
  }).map(([name, label]) => ({ measure: label, value: long[name], against: short[name], target: atMost(1.3) }));
}
