import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { parseEvent } from "../../src/events/index.js";
import { openStore } from "../../src/ledger/stores/open.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { txco } from "../support/processes.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { drivers } from "../support/stores.js";

export const secretValue = "ghp_test_value_0123456789";

export const eventually = (check) => vi.waitFor(check, { timeout: 55_000, interval: 50 });
export const newPath = (name) => join(scratch(), name);
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

const servers = new Map();

/** The URL of an empty store of a driver. Its server starts once for a test file. */
export async function newStore(driver) {
  if (!servers.has(driver)) {
    const starting = driver.start();
    servers.set(driver, starting);
    atEnd(async () => {
      servers.delete(driver);
      await (await starting).stop();
    });
  }
  return (await servers.get(driver)).newUrl();
}

export const [sqlite, postgres, esdb] = drivers;

export async function inStore(url, work) {
  const store = await openStore(url);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

export function storedLines(url, tenant = "default") {
  return inStore(url, async (store) => {
    const lines = [];
    for (;;) {
      const page = await store.read(tenant, lines.length, 2000);
      if (page.length === 0) return lines;
      lines.push(...page.map(({ body }) => body));
    }
  });
}

export const storedEvents = async (url, tenant) => (await storedLines(url, tenant)).map(parseEvent);

/** A node with a run token that a load cannot use up. */
export async function servingNode(settings) {
  const node = await startNode({ runGrantBudgetMax: 1_000_000, ...settings });
  await setUpRelease(node.client);
  return { node, ...(await mintToken(node.client, { budget: 1_000_000 })) };
}

export const checkpoint = (node) => node.client.call("ledger/checkpoint", {});

/** Until the answer is called, SQLite stores take this many writes and fail the rest, as if the process had died. */
export async function cutAfterWrites(allowed) {
  const { prototype } = await inStore(await newStore(sqlite), (store) => store.constructor);
  let writes = 0;
  const spies = ["append", "put", "erase"].map((method) => {
    const write = prototype[method];
    return vi.spyOn(prototype, method).mockImplementation(function (...args) {
      return ++writes > allowed ? Promise.reject(new Error("cut")) : write.apply(this, args);
    });
  });
  return () => spies.forEach((spy) => void spy.mockRestore());
}

/** Whether the work got to its end. It may fail only by being cut. */
export function finishes(work) {
  return work.then(
    () => true,
    (error) => (error.message === "cut" ? false : Promise.reject(error)),
  );
}

/** Presents a run token for the sandbox `github`. The status is 0 when the node is gone. */
export async function open(node, token) {
  const answer = await node.client.present(token, "/v1/open", '{"sandboxes":["github"]}').catch(() => undefined);
  if (answer === undefined) return { status: 0 };
  const { env, error } = JSON.parse(answer.body.toString());
  const value = env && Buffer.from(env.GH_TOKEN, "base64").toString();
  return { status: answer.status, rid: answer.headers["txco-rid"], code: error?.code, value };
}

/** Repeats `step` in several loops at once, until the answer's `stop` is called. */
export function keepDoing(loops, step) {
  let stopped = false;
  const running = times(loops, async (loop) => {
    while (!stopped) await step(loop);
  });
  const stop = async () => {
    stopped = true;
    await running;
  };
  // A test that fails must not leave its load on the next one.
  onTestFinished(stop);
  return { stop };
}

/** Keeps a load that runs beside a slow command from taking the machine, and from making a long history. */
export const pace = () => sleep(10);

export async function metric(node, name) {
  const text = await (await fetch(`${node.url}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)$`, "m").exec(text)[1]);
}

export const readiness = async (node) => (await fetch(`${node.url}/readyz`)).status;

/** Runs `txco ledger` on a data folder, whose node may be stopped. */
export function ledgerCli({ data }, args, env = {}) {
  return txco(["ledger", ...args], { env: { TXCO_DATA: data, ...env } });
}

export async function ledgerJson(node, args, env) {
  const { code, stdout, stderr } = await ledgerCli(node, [...args, "--json"], env);
  if (code !== 0) throw new Error(`txco ledger ${args[0]} ended with ${code}: ${stderr}`);
  return JSON.parse(stdout);
}
