// How fast a feed catches up, and what one costs releases, alone and with a witness.

import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { listening } from "../test/support/origin.js";
import { start, txco, txcoBin } from "../test/support/processes.js";
import { setUpRelease } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atLeast, type Figure, timed } from "./figures.js";
import { measure, type Ours, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { median, rounds } from "./wrk.js";

const connections = 64;

/** It stands in for a SIEM, and reads each body without parsing it. */
async function startReceiver() {
  const server = createServer((request, response) => request.resume().on("end", () => response.end()));
  return `http://127.0.0.1:${await listening(server)}`;
}

async function startWitness(node: Ours) {
  const data = ["--data", join(scratch(), "witness")];
  const key = (await txco(["witness", "key", ...data])).stdout.trim();
  const log = (await node.client.call("ledger/key", {})).key;
  const witness = start(txcoBin, ["witness", "serve", ...data, "--addr", "127.0.0.1:0", "--log", log]);
  const [url] = await witness.prints(/http:\/\/127\.0\.0\.1:\d+/);
  return { url, key };
}

async function nodeWith({ witnessed = false, ...tenantFile }) {
  const node = await startOurs();
  await node.client.call("secret/generate", { name: "HOOK_KEY" });
  await setUpRelease(node.client, { secrets: { GITHUB_PAT: secretValue } });
  await declare(node, witnessed ? { ...tenantFile, witnesses: [await startWitness(node)] } : tenantFile);
  return { node, load: opening(node, await runTokens(node, connections), connections) };
}

function declare(node: Ours, tenantFile: object) {
  return node.client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": stringify(tenantFile) } } });
}

/** Answers the feed's position. */
async function caughtUp(node: Ours) {
  for (; ; await sleep(20)) {
    const [feed] = (await node.client.call("feed/list", {})).items;
    if (feed?.last_error) throw new Error(feed.last_error);
    if (!feed?.lag) return feed?.position ?? 0;
  }
}

export async function feeds(): Promise<Figure[]> {
  const url = await startReceiver();
  const feedOf = (format: string) => ({ feeds: { out: { url, format, signing_key: "secret:HOOK_KEY" } } });
  const cases = {
    none: {},
    "one webhook": feedOf("webhook"),
    "one OCSF feed": feedOf("ocsf"),
    "a webhook and a witness": { ...feedOf("webhook"), witnessed: true },
  };
  const runs = [];
  for (const [name, tenantFile] of Object.entries(cases)) {
    const { node, load } = await nodeWith(tenantFile);
    await measure(node, load, 1);
    await caughtUp(node);
    runs.push({ name, node, load, rates: [] as number[], behindMs: [] as number[] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { node, load, rates, behindMs } of runs) {
      rates.push((await measure(node, load)).rate);
      behindMs.push(await timed(() => caughtUp(node)));
    }
  }

  // A witness that failed would cost less than one that works.
  for (const { node } of runs) {
    const [witness] = (await node.client.call("witness/list", {})).items;
    if (witness && witness.status !== "cosigning") throw new Error(`The witness is ${witness.status}`);
  }

  const [none, ...fed] = runs;
  const figures = fed.flatMap(({ name, rates, behindMs }): Figure[] => [
    {
      measure: `Releases a second, ${name} against none`,
      value: median(rates),
      against: median(none.rates),
      target: atLeast(0.8),
    },
    { measure: "  the feed's catch-up after the load (ms)", value: median(behindMs) },
  ]);
  for (const format of ["webhook", "ocsf"]) {
    await declare(none.node, feedOf(format));
    await none.node.client.call("feed/rewind", { name: "out", from: "@0" });
    const started = performance.now();
    const events = await caughtUp(none.node);
    const measure = `Catch-up as ${format}, of ${events.toLocaleString("en-US")} events (events a second)`;
    figures.push({ measure, value: events / ((performance.now() - started) / 1000), target: atLeast(20_000) });
  }
  return figures;
}
