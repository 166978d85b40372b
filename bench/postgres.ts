import { join } from "node:path";
import { atEnd } from "../test/support/clean-up.js";
import { lacksPostgres, startPostgres } from "../test/support/postgres.js";
import { mintToken, setUpRelease, stack } from "../test/support/release.js";
import { startTcpProxy } from "../test/support/tcp-proxy.js";
import { atLeast, atMost, type Figure, timed } from "./figures.js";
import { indexCaughtUp, measure, type Ours, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { medians, rounds, wrk } from "./wrk.js";

const connections = 64;

/** Spreads the connections over the nodes, which all serve one tenant. */
async function load(nodes: Ours[], duration?: number) {
  const tokens = await runTokens(nodes[0], connections);
  const each = Math.round(connections / nodes.length);
  const runs = await Promise.all(nodes.map((node) => measure(node, opening(node, tokens, each), duration)));
  const rates = runs.map(({ rate }) => rate);
  const rate = rates.reduce((sum, one) => sum + one);
  return { rate, p99Ms: Math.max(...runs.map(({ p99Ms }) => p99Ms)), leastShare: Math.min(...rates) / rate };
}

/** The fleets take turns, so that they meet the same machine. */
async function measured(...fleets: Ours[][]) {
  for (const nodes of fleets) await load(nodes, 2);
  const runs = fleets.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, nodes] of fleets.entries()) runs[index].push(await load(nodes));
  }
  return runs.map(medians);
}

/** One connection's releases, and then a revoke, through a distant node while `near` is busy. */
async function fromAfar(near: Ours, flags: string[], store: string, delayMs: number): Promise<Figure[]> {
  const url = new URL(store);
  const link = await startTcpProxy(Number(url.port), delayMs);
  atEnd(link.stop);
  url.port = `${link.port}`;
  const far = await startOurs({ env: { TXCO_STORE: url.href }, flags });
  const [{ grant }, tokens] = [await mintToken(near.client), await runTokens(near, connections)];
  await indexCaughtUp(far);
  const busy = wrk(opening(near, tokens, connections), 12);
  const distant = await wrk(opening(far, tokens, 1), 9);
  const revokeMs = await timed(() => far.client.call("delegate/revoke", { id: grant.id }, { stack }));
  const { requests, seconds } = await busy;
  await far.stop();
  return [
    {
      measure: `Releases a second, one caller ${delayMs} ms from the store`,
      value: distant.requests / distant.seconds,
      target: atLeast(1),
    },
    { measure: "  a revoke through that node (ms)", value: revokeMs, target: atMost(10_000) },
    { measure: "  the busy node's releases a second meanwhile", value: requests / seconds },
  ];
}

export async function onPostgres(): Promise<Figure[]> {
  if (lacksPostgres()) return [];
  const postgres = await startPostgres();
  atEnd(postgres.destroy);
  const env = { TXCO_STORE: await postgres.newDatabase() };
  const [embedded, first] = [await startOurs(), await startOurs({ env })];
  for (const { client } of [embedded, first]) await setUpRelease(client, { secrets: { GITHUB_PAT: secretValue } });
  const [{ rate: against }, one] = await measured([embedded], [first]);
  const flags = ["--secret-master-key", join(first.data, "master.key")];
  const others = [await startOurs({ env, flags }), await startOurs({ env, flags })];
  const [three] = await measured([first, ...others]);
  await Promise.all(others.map((node) => node.stop()));
  return [
    {
      measure: "Releases a second, one node on PostgreSQL, against SQLite",
      value: one.rate,
      against,
      target: atLeast(0.5),
    },
    { measure: "  p99 (ms)", value: one.p99Ms },
    { measure: "Releases a second, three nodes on one tenant, against SQLite", value: three.rate, against },
    { measure: "  p99 of the slowest node (ms)", value: three.p99Ms },
    { measure: "  the least served node's share (%)", value: 100 * three.leastShare },
    ...(await fromAfar(first, flags, env.TXCO_STORE, 5)),
    ...(await fromAfar(first, flags, env.TXCO_STORE, 20)),
  ];
}
