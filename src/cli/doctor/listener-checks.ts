import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer, isIPv6, type Server } from "node:net";
import type { Address, Settings } from "../../runtime/settings.js";
import { readTls } from "../../server/tls.js";
import { isLoopback } from "../../stacks/network/network-shape.js";
import { checkValidity } from "./certificate.js";
import { Check, type Finding } from "./finding.js";

const listeners = new Check("listeners");

const bindCures: Readonly<Record<string, string>> = {
  EADDRINUSE: "stop the program that has the port, or choose another",
  EACCES: "a port below 1024 needs a privilege, so choose another",
};

function hostInUrl({ host }: Address): string {
  return isIPv6(host) ? `[${host}]` : host;
}

/** Each stays bound until all have been tried, so that two flags with one port are found. */
async function unbindable(addresses: readonly [flag: string, Address][]): Promise<Finding[]> {
  const problems: Finding[] = [];
  const servers: Server[] = [];
  for (const [flag, address] of addresses) {
    const server = createServer((socket) => socket.destroy()).listen(address);
    servers.push(server);
    await once(server, "listening").catch(({ code = "" }: NodeJS.ErrnoException) => {
      const cure = `${bindCures[code] ?? "name an address of this machine in"} ${flag}`;
      problems.push(listeners.fail(`cannot listen on ${hostInUrl(address)}:${address.port} (${code})`, cure));
    });
  }
  for (const server of servers) server.close();
  return problems;
}

function checkTlsFiles(settings: Settings): Finding {
  const check = new Check("tls_files");
  try {
    const tls = readTls({ settings });
    if (tls === undefined) return check.skip("no --tls-cert is set");
    return checkValidity(check, new X509Certificate(tls.cert).toLegacyObject(), "renew it, and send the node SIGHUP");
  } catch (error) {
    return check.fail((error as Error).message, "name a certificate and its own key, which the node's user can read");
  }
}

export async function* checkListeners(settings: Settings, running: boolean): AsyncGenerator<Finding> {
  const addresses = Object.entries({ "--admin-addr": settings.adminAddr, "--web-addr": settings.webAddr });
  const isExposed = (address: Address): boolean => {
    const url = URL.parse(`http://${hostInUrl(address)}`);
    return settings.tlsCert === undefined && url !== null && !isLoopback(url);
  };
  const exposed = addresses
    .filter(([, address]) => isExposed(address))
    .map(([flag, { host }]) =>
      listeners.warn(
        `${flag} takes plain HTTP on ${host}, so the network can read what is sent`,
        "set --tls-cert and --tls-key, or let only a proxy that ends TLS reach it",
      ),
    );
  const problems = [...(running ? [] : await unbindable(addresses)), ...exposed];
  yield* listeners.okUnless(problems, running ? "these settings expose no plain HTTP" : "both addresses are free");
  yield checkTlsFiles(settings);
}
