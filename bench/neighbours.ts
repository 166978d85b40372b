import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { mint, mintToken, principal, setUpRelease, stack } from "../test/support/release.js";
import { times } from "../test/support/tenant.js";
import { atMost, type Figure, memoryMiB, timed } from "./figures.js";
import { type Ours, startOurs } from "./ours.js";

/** 0.1 is a tenth of every size. */
const scale = Number(process.env.BENCH_SCALE ?? 1);
const only = process.env.BENCH_ROWS ?? "";
const scaled = (count: number) => Math.max(1, Math.round(count * scale));
const heldMsMax = 100;
const revokeMsMax = 10_000;

type Client = Ours["client"];
/** Sets a tenant up, and answers what its caller then does while another tenant is timed. */
type Caller = (client: Client, node: Ours) => Promise<() => Promise<unknown>>;

async function inParallel(count: number, width: number, work: (index: number) => Promise<unknown>) {
  let next = 0;
  await Promise.all(
    times(width, async () => {
      while (next < count) await work(next++);
    }),
  );
}

/** The body is made beforehand, so that the time that this process spends on it is not taken for the node's. */
function posting(url: string, headers: Record<string, string>, params: unknown, status: number) {
  const body = Buffer.from(JSON.stringify(params));
  return async () => {
    const response = await fetch(url, { method: "POST", headers, body });
    for await (const _ of response.body ?? []);
    if (response.status !== status) throw new Error(`${url} answered ${response.status}, and not ${status}`);
  };
}

function calling({ tenant }: Client, { url, token }: Ours, op: string, params: unknown, status = 200) {
  const headers = { authorization: `Bearer ${token}` };
  return posting(`${url}/v1/tenants/${tenant}/ops/${op}?stack=${stack}`, headers, params, status);
}

function largeStacks() {
  const rule = (file: number) => times(10_000, (line) => `EMIT .f${line} = ${1_000_000 + file + line}\n`).join("");
  return { large: Object.fromEntries(times(scaled(61), (file) => [`1/${file}.txcl`, rule(file)])) };
}

async function crowdedRunner(client: Client, node: Ours) {
  const { id, token } = await client.call("token/create", { role: "runner", stack, principal, allow: ["github"] });
  const runner = node.clientFor({ tenant: client.tenant, token });
  await inParallel(scaled(100_000), 64, () => mint(runner, { ttl: 3600 }));
  return id;
}

async function storeSecrets(client: Client, names: string[], stack?: string) {
  for (let from = 0; from < names.length; from += 100) {
    const secrets = names.slice(from, from + 100).map((name) => ({ name, value_base64: btoa(crypto.randomUUID()) }));
    await client.call("secret/import", { secrets }, { stack });
  }
}

/** Stacks that each declare a principal, which is to hold the stack's own secrets. */
function firstApply(stacks: number, secretsEach: number): Caller {
  const secretsOf = (index: number) => times(secretsEach, (each) => `KEY_${index}_${each}`);
  const sandbox = (names: string[]) => `env:\n${names.map((name) => `  ${name}: secret:${name}\n`).join("")}`;
  const filesOf = (index: number) => ({
    "ACCESS.yaml": `principals:\n  service:app-${index}:\n    sandboxes: [a, b]\npull: any\n`,
    "SANDBOXES/a.yaml": sandbox(secretsOf(index).slice(0, secretsEach / 2)),
    "SANDBOXES/b.yaml": sandbox(secretsOf(index).slice(secretsEach / 2)),
  });
  return async (client, node) => {
    for (let index = 0; index < stacks; index++) await storeSecrets(client, secretsOf(index), `app-${index}`);
    const files = Object.fromEntries(times(stacks, (index) => [`app-${index}`, filesOf(index)]));
    return calling(client, node, "stack/apply", { stacks: files });
  };
}

const callers: Record<string, Caller> = {
  "a backtest of 14 MB of stacks": async (client, node) =>
    calling(client, node, "audit/backtest", { stacks: largeStacks() }),
  "a plan of 14 MB of stacks": async (client, node) => calling(client, node, "stack/plan", { stacks: largeStacks() }),
  async "16 mints with 400,000 items in allow"(client, node) {
    const params = { principal, run: "a", allow: Array(scaled(400_000)).fill(0) };
    const send = calling(client, node, "delegate/mint", params, 400);
    return () => Promise.all(times(16, send));
  },
  async "revoking a principal's 100,000 grants"(client, node) {
    await crowdedRunner(client, node);
    return calling(client, node, "delegate/contain", { principal });
  },
  "revoking the credential of 100,000 grants": async (client, node) =>
    calling(client, node, "token/revoke", { id: await crowdedRunner(client, node) }),
  async "an apply beside 10,000 secrets"(client, node) {
    await storeSecrets(
      client,
      times(scaled(10_000), (index) => `KEY_${index}`),
    );
    const files = Object.fromEntries(times(200, (index) => [`1/${index}.txcl`, `EMIT .a = ${index}\n`.repeat(50)]));
    return calling(client, node, "stack/apply", { stacks: { app: files } });
  },
  "a first apply: 200 stacks, 2,000 secrets": firstApply(scaled(200), 10),
  "a first apply: 200 stacks, 10,000 secrets": firstApply(scaled(200), 50),
  async "a rule that parses 6 MB"(client, node) {
    const rule = `EMIT .n = &len(&json(&concat("[", &repeat("{},", ${scaled(2_000_000)}), "{}]")))`;
    await client.call("stack/apply", { stacks: { app: { "1/parse.txcl": rule } } });
    return calling(client, node, "stack/dispatch", { stack: "app" });
  },
  async "0.9 MB bodies to /v1/cap with no token"(_client, { url }) {
    const send = posting(`${url}/v1/cap/any`, {}, { input: { list: Array(300_000).fill({}) } }, 401);
    return () => inParallel(scaled(320), 16, send);
  },
  "/openapi.json in a loop":
    async (_client, { url }) =>
    () =>
      inParallel(scaled(1000), 8, async () => (await fetch(`${url}/openapi.json`)).arrayBuffer()),
};

/** Each caller has a new node. Another tenant's one connection asks for a release again as soon as it has the last. */
async function besideReleases(name: string, caller: Caller): Promise<Figure[]> {
  const node = await startOurs();
  await node.client.call("tenant/create", { name: "noisy" });
  const noisy = node.clientFor({ tenant: "noisy" });
  for (const client of [node.client, noisy]) await setUpRelease(client);
  const act = await caller(noisy, node);
  const { token } = await mintToken(node.client, { budget: 1_000_000, ttl: 3600 });
  const workerData = { url: node.url, token, warmUps: scaled(500) };
  const releaser = new Worker(new URL("releaser.js", import.meta.url), { workerData, execArgv: [] });
  await once(releaser, "message");
  const ms = await timed(act);
  // What it left for later, such as a flush of the state, is its doing too.
  await sleep(1000);
  releaser.postMessage("stop");
  const [slowestMs] = await once(releaser, "message");
  const peak = memoryMiB(node.process.child.pid, "VmHWM");
  await node.stop();
  return [
    { measure: `${name}: slowest release (ms)`, value: slowestMs, target: atMost(heldMsMax) },
    { measure: "  its own time (ms)", value: ms, ...(name.startsWith("revoking") && { target: atMost(revokeMsMax) }) },
    { measure: "  the node's peak memory (MiB)", value: peak },
  ];
}

export async function neighbours(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [name, caller] of Object.entries(callers))
    if (new RegExp(only).test(name)) figures.push(...(await besideReleases(name, caller)));
  return figures;
}
