import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { atEnd } from "../support/clean-up.js";
import { txcoBin } from "../support/processes.js";
import { principal } from "../support/release.js";

export const runIn = ({ name }) => ["run", "--tenant", name, "--stack", "release", "--principal", principal];

const info = { name: "test", version: "1" };

/** Has a client start `txco` with these arguments as its server. */
const connector = (newClient, Transport) => async (args, env) => {
  const client = newClient();
  await client.connect(new Transport({ command: txcoBin, args, env }));
  atEnd(() => client.close());
  return { client, call: (name, input = {}) => client.callTool({ name, arguments: input }) };
};

export const connectOlder = connector(() => new OlderClient(info), OlderTransport);
export const connectNewer = connector(
  () => new Client(info, { versionNegotiation: { mode: "auto" } }),
  StdioClientTransport,
);

/** Each with the revision that it reports, if it does. */
export const generations = [
  ["the client of 2026", connectNewer, "2026-07-28"],
  ["the client of 2025", connectOlder, undefined],
];
