import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { setUpRelease } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atMost, type Figure, memoryMiB, timed } from "./figures.js";
import { type Ours, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { median, wrk } from "./wrk.js";

const tenants = Number(process.env.BENCH_TENANTS ?? 10_000);
const busyTenants = Math.min(100, tenants);
const idlePeriods = 9;
const periodSeconds = 5;
const ticksPerSecond = 100;

function cpuTicks(pid: number) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return Number(user) + Number(system);
}

async function openLedgers(node: Ours) {
  return Number(/^txco_ledgers_open (\d+)/m.exec(await (await fetch(`${node.url}/metrics`)).text())?.[1]);
}

const names = Array.from({ length: tenants }, (_, index) => `tenant-${index}`);

/** A data folder in which every tenant has a stack, a secret and a principal that holds it. BENCH_KEEP keeps it. */
async function manyTenantsFolder() {
  const data = join(process.env.BENCH_KEEP ?? scratch(), `tenants-${tenants}`);
  if (existsSync(data)) return data;
  const node = await startOurs({ data, flags: ["--tenant-idle-timeout", "1s"] });
  await pLimit(32).map(names, async (tenant) => {
    await node.client.call("tenant/create", { name: tenant });
    await setUpRelease(node.clientFor({ tenant }), { secrets: { GITHUB_PAT: secretValue } });
  });
  while ((await openLedgers(node)) > 1) await sleep(250);
  await node.stop();
  return data;
}

export async function manyTenants(): Promise<Figure[]> {
  const data = await manyTenantsFolder();
  let node: Ours;
  const startMs = await timed(async () => (node = await startOurs({ data })));
  const { pid } = node.process.child;
  const busy = names
    .slice(0, busyTenants)
    .map((tenant) => runTokens({ ...node, client: node.clientFor({ tenant }) }, 1));
  const { requests, seconds, p99Ms } = await wrk(opening(node, (await Promise.all(busy)).flat(), 128), 10);
  const [peakMiB, descriptors] = [memoryMiB(pid, "VmHWM"), readdirSync(`/proc/${pid}/fd`).length];

  // The busy tenants stay open. V8 shrinks its heaps once, at a time of its own, which the median leaves out.
  const idlePercents = [];
  while (idlePercents.length < idlePeriods) {
    const before = cpuTicks(pid);
    await sleep(periodSeconds * 1000);
    idlePercents.push((100 * (cpuTicks(pid) - before)) / ticksPerSecond / periodSeconds);
  }
  return [
    { measure: `Start-up with ${tenants} tenants (ms)`, value: startMs, target: atMost(2000) },
    { measure: `Releases a second, ${busyTenants} of them busy`, value: requests / seconds },
    { measure: "  p99 (ms)", value: p99Ms },
    { measure: "  peak memory (MiB)", value: peakMiB, target: atMost(500) },
    { measure: "  descriptors", value: descriptors },
    { measure: "Idle afterwards (% of a core)", value: median(idlePercents), target: atMost(2) },
    { measure: "  the mean, which includes winding down", value: idlePercents.reduce((a, b) => a + b) / idlePeriods },
  ];
}
