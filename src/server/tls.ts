import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext, Server as TlsServer } from "node:tls";
import type { FastifyInstance } from "fastify";
import type { Chassis } from "../runtime/chassis.js";

export interface Tls {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export function readTls({ settings }: { settings: Pick<Chassis["settings"], "tlsCert" | "tlsKey"> }): Tls | undefined {
  const { tlsCert, tlsKey } = settings;
  if (tlsCert === undefined || tlsKey === undefined) return undefined;
  try {
    const tls = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
    if (!new X509Certificate(tls.cert).checkPrivateKey(createPrivateKey(tls.key))) throw new Error("they do not match");
    // This reads the rest of the chain too.
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new Error(`--tls-cert and --tls-key must be a PEM certificate and its key: ${(error as Error).message}`);
  }
}

/** New connections get the certificate that is in the files now, unless it is unusable. Open ones carry on. */
export function reloadTls(chassis: Chassis, listeners: readonly FastifyInstance[]): void {
  const { log, clock } = chassis;
  try {
    const tls = readTls(chassis);
    if (tls === undefined) {
      log.warn("there is no TLS certificate to reload; stop the server with SIGTERM");
      return;
    }
    const { validFrom, validTo } = new X509Certificate(tls.cert);
    if (clock() < Date.parse(validFrom) || clock() > Date.parse(validTo)) {
      throw new Error(`the new one is valid only from ${validFrom} to ${validTo}`);
    }
    for (const server of listeners.flatMap(serversOf)) if (server instanceof TlsServer) server.setSecureContext(tls);
    log.info({ expires: new Date(validTo).toISOString() }, "reloaded the TLS certificate");
  } catch (error) {
    log.error({ cause: (error as Error).message }, "kept the old TLS certificate");
  }
}

/** For `localhost`, Fastify starts a server on each further address, and has no public way to reach those. */
function serversOf(app: FastifyInstance): unknown[] {
  const further = Object.getOwnPropertySymbols(app).find(({ description }) => description === "fastify.serverBindings");
  return [app.server, ...(further === undefined ? [] : (Reflect.get(app, further) as unknown[]))];
}
