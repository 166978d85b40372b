import { cpSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/scratch.js";
import { type Figure, memoryMiB, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, startOurs } from "./ours.js";

/** Runs `txco` to its end, watching its memory. */
async function command(node, args: string[]) {
  const { child, ended } = node.startCli(["--json", ...args]);
  let peakMiB = 0;
  const watch = setInterval(() => {
    // A process that is exiting has no memory to show.
    if (child.exitCode === null) peakMiB = memoryMiB(child.pid, "VmHWM") || peakMiB;
  }, 50);
  const ms = await timed(() => ended);
  clearInterval(watch);
  const { code, stdout, stderr } = await ended;
  if (code !== 0) throw new Error(`txco ${args.join(" ")} failed: ${stderr}`);
  return { seconds: ms / 1000, rate: (1000 * JSON.parse(stdout).size) / ms, peakMiB };
}

export async function proof(): Promise<Figure[]> {
  const [data, exported, report] = ["data", "export", "report"].map((name) => join(scratch(), name));
  cpSync(await longHistory(1_000_000), data, { recursive: true });
  const node = await startOurs({ data });
  await indexCaughtUp(node);

  const reporting = await command(node, ["audit", "report", "--from", "90d", "--to", "now", "--out", report]);
  const exporting = await command(node, ["ledger", "export", "--out", exported]);
  const offline = await command(node, ["ledger", "verify", exported]);
  const recomputing = await command(node, ["ledger", "verify", report, exported]);
  return Object.entries({
    "Verify of an export of 1,000,000 events (events/s)": offline.rate,
    "Its peak memory (MiB)": offline.peakMiB,
    "Export (events/s)": exporting.rate,
    "Report of 90 days (s)": reporting.seconds,
    "Recomputing it from the export (s)": recomputing.seconds,
    "The peak memory of that (MiB)": recomputing.peakMiB,
    "Peak memory of the chassis after all of these (MiB)": memoryMiB(node.process.child.pid, "VmHWM"),
  }).map(([measure, value]) => ({ measure, value }));
}
