import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Masker } from "../masking/index.js";
import { socketRoot } from "../system/private-socket.js";
import { type ClientSetting, clientVariables } from "./client-variables.js";
import type { SendRequest } from "./messages.js";
import { ProxyServer } from "./proxy-server.js";
import { Router, type RouterOptions } from "./router.js";

export interface GatewayOptions extends RouterOptions, Pick<ClientSetting, "inherited"> {
  /** It learns the gateway's key. */
  readonly masker: Masker;
  /**
   * For work in a network namespace of its own. The gateway then listens on a unix socket, and the variables name this
   * port of 127.0.0.1, which the caller must join to that socket.
   */
  readonly advertisedPort?: number | undefined;
}

export interface Gateway {
  /** What leads the work's clients here. */
  readonly variables: Record<string, string>;
  /** Holds the socket, and the files that the variables name. */
  readonly folder: string;
  /** Set with `advertisedPort`. */
  readonly socketPath: string | undefined;
  /** Routes one request as the gateway would. */
  readonly send: SendRequest;
  declares(origin: string): boolean;
  close(): Promise<void>;
}

/** Starts the local end of one run's network. It never holds a secret of the sandboxes. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { origins, masker, inherited, advertisedPort } = options;
  const key = randomBytes(16).toString("hex");
  masker.add(Buffer.from(key));
  const intercepts = origins.some(({ origin, allow }) => allow !== undefined && origin.startsWith("https:"));
  const authority = intercepts ? await (await import("./run-authority.js")).newRunAuthority() : undefined;

  const folder = await mkdtemp(join(socketRoot(), "txco-net-"));
  const router = new Router(options);
  const proxy = new ProxyServer(
    router,
    key,
    origins.map(({ origin }) => origin),
    authority,
  );
  const close = async (): Promise<void> => {
    proxy.close();
    router.close();
    await rm(folder, { recursive: true, force: true });
  };
  try {
    const socketPath = advertisedPort === undefined ? undefined : join(folder, "proxy.sock");
    await once(proxy.server.listen(socketPath ? { path: socketPath } : { host: "127.0.0.1", port: 0 }), "listening");
    proxy.address = `http://127.0.0.1:${advertisedPort ?? (proxy.server.address() as AddressInfo).port}`;
    const { proxyUrl, baseUrlOf } = proxy;
    const variables = clientVariables({
      origins,
      proxyUrl,
      baseUrlOf,
      certificate: authority?.certificate,
      folder,
      inherited,
    });
    return { variables, folder, socketPath, send: router.send, declares: (origin) => router.declares(origin), close };
  } catch (error) {
    await close();
    throw error;
  }
}
