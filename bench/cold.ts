// Callers as they really come: to a node that has just started, and with a new connection for each release.
import { cleanUp } from "../test/support/clean-up.js";
import { setUpRelease } from "../test/support/release.js";
import { atLeast, atMost, type Figure } from "./figures.js";
import { measure, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { hasVault, startVault } from "./vault.js";
import { medians, rounds, wrk } from "./wrk.js";

const connections = 64;

async function freshNode() {
  const node = await startOurs();
  await setUpRelease(node.client, { secrets: { GITHUB_PAT: secretValue } });
  return { node, load: opening(node, await runTokens(node, connections), connections) };
}

/** Each round starts both servers anew, and their first release is the first that is counted. */
async function fromColdStart(): Promise<Figure[]> {
  const [ours, theirs] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const { node, load } = await freshNode();
    ours.push(await measure(node, load));
    await cleanUp();
    const vault = hasVault ? await startVault() : undefined;
    if (vault) theirs.push(await vault.measure(vault.reading(await vault.tokens(connections), connections)));
    await cleanUp();
  }
  const [value, against] = [medians(ours), hasVault ? medians(theirs) : undefined];
  return [
    { measure: "Releases a second from a cold start, against Vault", value: value.rate, against: against?.rate },
    { measure: "  p99 (ms)", value: value.p99Ms, against: against?.p99Ms, target: atMost(1 / 3) },
  ];
}

async function reconnecting(): Promise<Figure[]> {
  const { node, load } = await freshNode();
  await measure(node, load, 2);
  const runs = [];
  for (let round = 0; round < rounds; round++) {
    const kept = await measure(node, load);
    const anew = await measure(node, { ...load, reconnects: true });
    const [, beside] = await Promise.all([measure(node, load), wrk({ ...load, connections: 16, reconnects: true })]);
    runs.push({ kept: kept.rate, anew: anew.rate, besideMs: beside.p50Ms });
  }
  const { kept, anew, besideMs } = medians(runs);
  return [
    {
      measure: "Releases a second on a new connection each, against kept alive",
      value: anew,
      against: kept,
      target: atLeast(0.5),
    },
    { measure: "p50 of 16 such callers beside 64 kept-alive ones (ms)", value: besideMs, target: atMost(30) },
  ];
}

export async function coldCallers(): Promise<Figure[]> {
  return [...(await fromColdStart()), ...(await reconnecting())];
}
