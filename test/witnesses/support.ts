import { join } from "node:path";
import { pino } from "pino";
import { expect } from "vitest";
import { stringify } from "yaml";
import { parseVerifierKey } from "../../src/keys/checkpoint.js";
import { serveWitness } from "../../src/witness/serve.js";
import { eventually } from "../fleet/support.js";
import { atEnd } from "../support/clean-up.js";
import { scratch } from "../support/scratch.js";

export function declare(client, witnesses) {
  const file = stringify({ witnesses: witnesses.map(({ url, key, ca }) => ({ url, key, ca })) });
  return client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": file } } });
}

export const keyOf = async (client) => (await client.call("ledger/key", {})).key;
export const listed = async (client) => (await client.call("witness/list", {})).items;
export const reaches = (client, ...states) =>
  eventually(async () => expect(await listed(client)).toMatchObject(states));
export const current = { status: "cosigning", lag: 0 };

let grown = 0;
/** Appends one event. */
export const grow = (client) => client.call("secret/generate", { name: `GROWN_${++grown}` });

/** The project's own witness, in the test's process. `trust` starts it again with other keys. */
export async function ownWitness(logKeys, { name, tls } = {}) {
  const data = join(scratch(), "witness");
  const start = (keys, port) =>
    serveWitness({
      data,
      name,
      tls,
      address: { host: "127.0.0.1", port },
      logs: keys.map(parseVerifierKey),
      log: pino({ level: "silent" }),
    });
  let running = await start(logKeys, 0);
  atEnd(() => running.close());
  const { url, key } = running;
  return {
    url,
    key,
    async trust(keys) {
      await running.close();
      running = await start(keys, Number(new URL(url).port));
    },
  };
}

let tenants = 0;

export async function newLedger(node) {
  const name = `witnessed-${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  return { name, client, key: await keyOf(client), cli: (args) => node.cli(["--tenant", name, ...args]) };
}
