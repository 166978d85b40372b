import { existsSync } from "node:fs";
import { chmod } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import type { FastifyInstance } from "fastify";
import type { Actor } from "../events/fields.js";
import { systemTenant } from "../events/names.js";
import { actorOf } from "../features/identity/authentication.js";
import { createCredential } from "../features/identity/issue-credential.js";
import { credentialIsLive } from "../projections/identity/credentials.js";
import { Chassis } from "../runtime/chassis.js";
import type { Address, Settings } from "../runtime/settings.js";
import { type ClientFile, readClientFile, writeClientFiles } from "../system/client-file.js";
import { prepareSocketPath } from "../system/private-socket.js";
import { adminListener } from "./admin-listener.js";
import { type Features, wireFeatures } from "./features.js";
import { grantListener } from "./grant-listener.js";
import { createLog } from "./log.js";
import { readTls, reloadTls } from "./tls.js";
import { webListener } from "./web-listener.js";

/** How long requests in flight get to finish at shutdown. */
const drainMsMax = 5000;

export interface ServeOptions {
  readonly clock?: () => number;
  /** Runs once the ledgers are open, before `client.json` tells anyone so. `admin` is that file's credential. */
  readonly beforeReady?: (node: Pick<Server, "chassis" | "features">, admin: Actor) => Promise<void>;
}

export interface Server {
  readonly chassis: Chassis;
  readonly features: Features;
  readonly client: ClientFile;
  reloadTls(): void;
  close(): Promise<void>;
}

/** Starts a node and its listeners, all of them or none. */
export async function serve(settings: Settings, options: ServeOptions = {}): Promise<Server> {
  const chassis = await Chassis.open(settings, createLog(settings.logLevel), options.clock);
  const features = wireFeatures(chassis);
  const listeners: FastifyInstance[] = [];
  const close = async (): Promise<void> => {
    chassis.beginShutdown();
    await Promise.all(listeners.map(drain));
    await features.workspaces.ended();
    await features.feeds.ended();
    await chassis.close();
  };
  const track = (app: FastifyInstance): FastifyInstance => {
    listeners.push(app);
    return app;
  };

  try {
    warnOfKeyFile(chassis);
    await features.workspaces.check();
    const tls = readTls(chassis);
    const scheme = tls === undefined ? "http" : "https";
    const url = await listen(
      track(await adminListener(chassis, features, tls)),
      scheme,
      settings.adminAddr,
      "--admin-addr",
    );
    const web_url = await listen(track(webListener(chassis, features, tls)), scheme, settings.webAddr, "--web-addr");
    const socket = features.grantSocket;
    if (socket !== undefined) await listenOnSocket(track(grantListener(chassis, features)), socket);

    features.feeds.consoleUrl = settings.consoleUrl ?? url;
    await chassis.start(features.reactors);
    const { token, actor } = await localAdmin(chassis, features);
    await options.beforeReady?.({ chassis, features }, actor);
    const client = { url, web_url, token };
    await writeClientFiles(chassis.storage.folder, client);
    chassis.announced = true;
    chassis.log.info({ url, web_url, socket, store: chassis.storage.store.description, node: chassis.node }, "ready");
    return { chassis, features, client, reloadTls: () => reloadTls(chassis, listeners), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A move to a KMS is not finished while the key is still on the disk. */
function warnOfKeyFile({ settings, storage, log }: Chassis): void {
  const file = storage.folder.masterKey;
  if (settings.masterKeyCommand === undefined || !existsSync(file)) return;
  log.warn(
    { file },
    "the master key comes from --master-key-command, so this file is not used; move it off this machine",
  );
}

async function listen(app: FastifyInstance, scheme: string, { host, port }: Address, flag: string): Promise<string> {
  try {
    await app.listen({ host, port });
  } catch (error) {
    throw new Error(`cannot listen on ${host}:${port} (${(error as Error).message}); choose another ${flag}`);
  }
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host;
  const bound = (app.server.address() as AddressInfo).port;
  return `${scheme}://${reachable.includes(":") ? `[${reachable}]` : reachable}:${bound}`;
}

async function listenOnSocket(app: FastifyInstance, path: string): Promise<void> {
  try {
    await prepareSocketPath(path);
    await app.listen({ path });
    await chmod(path, 0o600);
  } catch (error) {
    throw new Error(`cannot listen on the grant socket (--grant-socket): ${(error as Error).message}`);
  }
}

async function drain(app: FastifyInstance): Promise<void> {
  // A keep-alive connection that was busy when closing began would otherwise stay open until it timed out.
  const sweep = setInterval(() => app.server.closeIdleConnections(), 20);
  const deadline = setTimeout(() => app.server.closeAllConnections(), drainMsMax);
  await app.close();
  clearInterval(sweep);
  clearTimeout(deadline);
}

/** The credential in `client.json` is kept from one start to the next, for as long as it works. */
async function localAdmin(
  { tenants, storage, clock }: Chassis,
  { authenticator }: Features,
): Promise<{ token: string; actor: Actor }> {
  const kept = readClientFile(storage.folder.clientFile)?.token ?? "";
  const credential = (await authenticator.prove(systemTenant, kept))?.credential;
  if (credential?.terms.role === "admin" && credentialIsLive(credential, clock()))
    return { token: kept, actor: actorOf(credential) };

  const system = await tenants.system();
  const terms = { role: "admin" as const, label: `client.json on ${hostname()}`.slice(0, 128) };
  const made = await createCredential(system, system.ledger.ownCaller(), { terms });
  return { token: made.token.reveal().toString(), actor: actorOf(made.credential) };
}
