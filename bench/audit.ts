import { type Figure, memoryMiB, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, type Ours, opening, runTokens, startOurs } from "./ours.js";
import { median, wrk } from "./wrk.js";

const asks = 9;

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
  "exposure of a run": (n) => ["audit/exposure", { run: `job-${n * 1000}` }],
  "exposure of a principal": (n) => ["audit/exposure", { principal: `service:s${n + 300}` }],
  "exposure of a secret": (n) => ["audit/exposure", { secret: `SECRET_${n + 400}` }],
  "trace of a run": (n) => ["audit/trace", { run: `job-${n * 1001}` }],
  "trace of the last 100 refusals": () => ["audit/trace", { verdict: "refuse", last: 100 }],
  "explain a decision": (n) => ["audit/explain", { position: n }],
  "prove an event": (n) => ["ledger/prove", { position: n * 10_007 }],
};

async function answerTimes(node: Ours): Promise<Figure[]> {
  const { items: decisions } = await node.client.call("audit/trace", {
    type: "RequestDecided",
    from: "45d",
    limit: 900,
  });
  const figures: Figure[] = [];
  for (const [name, question] of Object.entries(questions)) {
    const times = [];
    for (let ask = 1; ask <= asks; ask++) {
      const [op, params] = question(name.startsWith("explain") ? decisions[ask * 97].position : ask * 7);
      times.push(await timed(() => node.client.call(op, params)));
    }
    figures.push({ measure: `${name} (ms)`, value: median(times) });
  }
  return figures;
}

/** On a fresh server, so that the peak of memory is this scan's. Then again, with releases beside it. */
async function scan(data: string, name: string, op: string): Promise<Figure[]> {
  const node = await startOurs({ data });
  const { size } = await node.client.call("ledger/status", {});
  const check = async () => {
    const answer = await node.client.call(op, {});
    if (answer.ok === false || answer.mismatched > 0) throw new Error(`${name} failed: ${JSON.stringify(answer)}`);
  };
  const scanMs = await timed(check);
  const peak = memoryMiB(node.process.child.pid, "VmHWM");
  const load = opening(node, await runTokens(node, 1), 1);
  await wrk(load, 1);
  const idle = await wrk(load, 2);
  const [beside] = await Promise.all([wrk(load, 2), check()]);
  await indexCaughtUp(node);
  await node.stop();
  return [
    { measure: `${name}: events a second`, value: size / (scanMs / 1000) },
    { measure: "  the server's peak memory (MiB)", value: peak },
    {
      measure: "  releases a second meanwhile, against idle (one connection)",
      value: beside.requests / 2,
      against: idle.requests / 2,
    },
  ];
}

export async function audit(): Promise<Figure[]> {
  const data = await longHistory(1_000_000);
  const node = await startOurs({ data });
  const figures = await answerTimes(node);
  await node.stop();
  return [
    ...figures,
    ...(await scan(data, "verify", "ledger/verify")),
    ...(await scan(data, "replay", "audit/replay")),
  ];
}
