import { openSync } from "node:fs";
import { join } from "node:path";
import { startProcess } from "../test/support/chassis.js";
import { mintToken, principal, stack } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { timed } from "./figures.js";
import { type Load, wrk } from "./wrk.js";

export const secretValue = "0123456789abcdef".repeat(3).slice(0, 40);
const budget = 1_000_000;

export type Ours = Awaited<ReturnType<typeof startProcess>>;

/** A server with default durability and logging. Its log goes to a file, as Vault's audit log does. */
export function startOurs({ data = join(scratch(), "data"), flags = [] as string[], env = {} } = {}) {
  const stderr = openSync(join(scratch(), "txco.log"), "a");
  return startProcess({ data, flags: ["--run-grant-budget-max", `${budget}`, ...flags], env, stderr });
}

export async function runTokens(node: Ours, grants: number) {
  const minted = Array.from({ length: grants }, () => mintToken(node.client, { budget, ttl: 3600 }));
  return (await Promise.all(minted)).map(({ token }) => token);
}

export function opening(node: Ours, tokens: string[], connections: number): Load {
  const body = '{"sandboxes":["github"]}';
  return { url: `${node.url}/v1/open`, method: "POST", header: "Txco-Run-Grant", tokens, body, connections };
}

let mintRuns = 0;

export function minting(node: Ours, connections: number): Load {
  const url = `${node.url}/v1/tenants/default/ops/delegate/mint?stack=${stack}`;
  const body = JSON.stringify({ principal, run: `job-${++mintRuns}-#`, allow: ["github"], ttl: 3600 });
  return { url, method: "POST", header: "Authorization", tokens: [`Bearer ${node.token}`], body, connections };
}

/** An audit question waits until the index has reached the head. */
export function indexCaughtUp(node: Ours) {
  return node.client.call("audit/trace", { limit: 1 });
}

/** The time that the audit index then needs to catch up is counted against the rate. */
export async function measure(node: Ours, load: Load, duration?: number) {
  const { requests, seconds, p50Ms, p99Ms } = await wrk(load, duration);
  const catchUpMs = await timed(() => indexCaughtUp(node));
  return { rate: requests / (seconds + catchUpMs / 1000), p50Ms, p99Ms, catchUpMs, requests };
}
