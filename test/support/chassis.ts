import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TxcoClient } from "../../src/client/index.js";
import { parseEvent } from "../../src/events/index.js";
import { settingsSchema } from "../../src/runtime/settings.js";
import { serve } from "../../src/server/serve.js";
import { atEnd } from "./clean-up.js";
import { start, txco, txcoBin } from "./processes.js";
import { scratch } from "./scratch.js";

export const freePorts = ["--admin-addr", "127.0.0.1:0", "--web-addr", "127.0.0.1:0"];

/** The ways to use a running node. `client` is its admin's, on the default tenant. */
function handleOf(data) {
  const { url, web_url, token } = JSON.parse(readFileSync(join(data, "client.json"), "utf8"));
  const inFolder = (options = {}) => ({ ...options, env: { TXCO_DATA: data, ...options.env } });
  const cli = (args, options) => txco(args, inFolder(options));
  return {
    data,
    url,
    webUrl: web_url,
    token,
    client: new TxcoClient({ url, token }),
    clientFor: (options) => new TxcoClient({ url, token, ...options }),
    /** Runs `txco` against this node, and answers `{code, stdout, stderr}`. */
    cli,
    /** Starts `txco` against this node, for a command that goes on running. */
    startCli: (args, options) => start(txcoBin, args, inFolder(options)),
    /** Runs `txco --json`, which must succeed, and answers its document. */
    async json(args, options) {
      const { code, stdout, stderr } = await cli(["--json", ...args], options);
      if (code !== 0) throw new Error(`txco ${args.join(" ")} ended with ${code}: ${stderr}`);
      return JSON.parse(stdout);
    },
  };
}

/** `txco serve` (or `dev`, by `command`) as a process of its own. `stop("SIGKILL")` crashes it. */
export async function startProcess({
  data = join(scratch(), "data"),
  command = ["serve"],
  flags = [],
  ...options
} = {}) {
  const server = start(txcoBin, [...command, "--data", data, ...freePorts, ...flags], options);
  await server.prints(/txco is ready/);
  return { ...handleOf(data), process: server, stop: server.stop };
}

/** The same server on real sockets, inside the test's process: it starts faster, and takes a clock. */
export async function startNode({ data = join(scratch(), "data"), clock, ...settings } = {}) {
  const given = { data, adminAddr: "127.0.0.1:0", webAddr: "127.0.0.1:0", logLevel: "silent", ...settings };
  const server = await serve(settingsSchema.parse(given), { clock });
  let closing;
  const stop = () => (closing ??= server.close());
  atEnd(stop);
  return {
    ...handleOf(data),
    chassis: server.chassis,
    features: server.features,
    /** Every stored event of a tenant, from a position on. */
    async events(tenant = "default", from = 0) {
      const events = [];
      for (;;) {
        const page = await server.chassis.storage.store.read(tenant, from + events.length, 1000);
        if (page.length === 0) return events;
        events.push(...page.map(({ body }) => parseEvent(body)));
      }
    },
    stop,
  };
}

/** A clock that moves only when it is told to. */
export function manualClock(start = "2026-03-02T10:00:00Z") {
  let now = Date.parse(start);
  return Object.assign(() => now, {
    advance(milliseconds) {
      now += milliseconds;
    },
  });
}
