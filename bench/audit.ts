import { cpSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/scratch.js";
import { atLeast, atMost, type Figure, memoryMiB, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, type Ours, opening, runTokens, startOurs } from "./ours.js";
import { median, wrk } from "./wrk.js";

const events = Number(process.env.BENCH_EVENTS ?? 1_000_000);
const asks = 9;
const besideSeconds = 2;

/** Each is asked about another subject every time, so that no answer comes from a warm cache. */
const questions = {
  "holders of a secret": (n) => ["audit/holders", { secret: `SECRET_${n}` }],
  "holders of a secret, 45 days ago": (n) => ["audit/holders", { secret: `SECRET_${n + 100}`, at: "45d" }],
  "holdings of a principal": (n) => ["audit/holders", { principal: `service:s${n}` }],
  "releases of a secret": (n) => ["audit/releases", { secret: `SECRET_${n + 200}` }],
  "releases to a principal in a week": (n) => [
    "audit/releases",
    { principal: `service:s${n}`, from: "37d", to: "30d" },
  ],
  "exposure of a run": (n) => ["audit/exposure", { run: `job-${(n * events) / 1000}` }],
  "exposure of a principal": (n) => ["audit/exposure", { principal: `service:s${n + 300}` }],
  "exposure of a secret": (n) => ["audit/exposure", { secret: `SECRET_${n + 400}` }],
  "trace of a run": (n) => ["audit/trace", { run: `job-${(n * events) / 1000 + 1}` }],
  "trace of the last 100 refusals": () => ["audit/trace", { verdict: "refuse", last: 100 }],
  "findings of the whole tenant": (n) => ["audit/findings", { unused_days: 30 + (n % 9) }],
  "explain a decision": (n) => ["audit/explain", { position: n }],
  "prove an event": (n) => ["ledger/prove", { position: (n * events) / 100 + 7 }],
};

async function answerTimes(node: Ours): Promise<Figure[]> {
  const { items: decisions } = await node.client.call("audit/trace", {
    type: "RequestDecided",
    from: "45d",
    limit: 500,
  });
  const figures: Figure[] = [];
  for (const [name, question] of Object.entries(questions)) {
    const times = [];
    for (let ask = 1; ask <= asks; ask++) {
      const [op, params] = question(name.startsWith("explain") ? decisions[ask * 53].position : ask * 7);
      times.push(await timed(() => node.client.call(op, params)));
    }
    figures.push({ measure: `${name} (ms)`, value: median(times), target: atMost(100) });
  }
  return figures;
}

/**
 * On a fresh server, so that the peak of memory is this scan's. Releases go on beside its first seconds, and the
 * time that they take from it counts against it.
 */
async function liveScan(data: string, name: string, op: string): Promise<Figure[]> {
  const node = await startOurs({ data });
  const load = opening(node, await runTokens(node, 1), 1);
  await wrk(load, 1);
  const idle = await wrk(load, besideSeconds);
  await indexCaughtUp(node);
  const { size } = await node.client.call("ledger/status", {});
  const scan = async () => {
    const answer = await node.client.call(op, {});
    if (answer.ok === false || answer.matched !== answer.decisions) throw new Error(`${op}: ${JSON.stringify(answer)}`);
  };
  const [scanMs, beside] = await Promise.all([timed(scan), wrk(load, besideSeconds)]);
  const peakMiB = memoryMiB(node.process.child.pid, "VmHWM");
  await node.stop();
  return [
    { measure: `${name}, live (events/s)`, value: size / (scanMs / 1000), target: scanTarget(name) },
    { measure: "  the server's peak memory (MiB)", value: peakMiB, target: atMost(300) },
    {
      measure: "  releases/s meanwhile, against idle (one connection)",
      value: beside.requests / besideSeconds,
      against: idle.requests / besideSeconds,
    },
  ];
}

/** Runs a command that reads the whole history, watching its memory. */
async function command(node: Ours, name: string, args: string[]): Promise<Figure[]> {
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
  const answer = JSON.parse(stdout);
  return [
    { measure: `${name} (events/s)`, value: (answer.events ?? answer.size) / (ms / 1000), target: scanTarget(name) },
    { measure: "  the command's peak memory (MiB)", value: peakMiB, target: atMost(300) },
  ];
}

function scanTarget(name: string) {
  if (/verify/i.test(name)) return atLeast(100_000);
  return /replay/i.test(name) ? atLeast(50_000) : undefined;
}

export async function audit(): Promise<Figure[]> {
  const [data, exported] = [join(scratch(), "data"), join(scratch(), "export")];
  cpSync(await longHistory(events), data, { recursive: true });
  const node = await startOurs({ data });
  const answers = await answerTimes(node);
  const offline = [
    ...(await command(node, "export", ["ledger", "export", "--out", exported])),
    ...(await command(node, "verify, of the export", ["ledger", "verify", exported])),
    ...(await command(node, "replay, of the export", ["audit", "replay", exported])),
  ];
  await node.stop();
  return [
    ...answers,
    ...(await liveScan(data, "verify", "ledger/verify")),
    ...(await liveScan(data, "replay", "audit/replay")),
    ...offline,
  ];
}
