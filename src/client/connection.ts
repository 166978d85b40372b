import { readFileSync } from "node:fs";
import { type ClientRequest, request as httpRequest, type IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";
import { isIP, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { bareHost, proxyFor } from "./proxy.js";

const connectMsMax = 10_000;

type Options = Pick<RequestOptions, "method" | "ca" | "socketPath" | "signal" | "maxHeaderSize"> & {
  headers: Record<string, string>;
};

/** Starts a request, by way of the proxy and with the certificates that the environment names. The caller ends it. */
export async function openRequest(target: URL, given: Options): Promise<ClientRequest> {
  const options = { ...given, ca: given.ca || trustedFor(target) };
  const proxy = given.socketPath === undefined ? proxyFor(target, process.env) : undefined;
  if (proxy === undefined) return start(target, options);
  const headers = { ...options.headers, host: target.host };
  if (target.protocol === "http:") return askProxy(proxy, { ...options, headers, path: target.href });

  const socket = await tunnel(proxy, `${target.hostname}:${target.port || 443}`, options.signal);
  const { connect } = process.getBuiltinModule("node:tls");
  const host = bareHost(target);
  const secured = { socket, host, servername: isIP(host) ? undefined : host, ca: options.ca };
  return start(target, { ...options, headers, createConnection: () => connect(secured) });
}

/** `SSL_CERT_FILE` replaces Node's own list. Node would then leave its extra certificates out, so they are added. */
export function trustedFor({ protocol }: URL): Buffer[] | undefined {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  if (protocol !== "https:" || !SSL_CERT_FILE) return undefined;
  return Object.entries({ SSL_CERT_FILE, NODE_EXTRA_CA_CERTS }).flatMap(([name, file]) => {
    try {
      return file ? [readFileSync(file)] : [];
    } catch (error) {
      throw new Error(`${name} must name a PEM file: ${(error as Error).message}`);
    }
  });
}

function start(url: URL, options: RequestOptions): ClientRequest {
  // A command that talks to a local chassis starts sooner without TLS.
  const open = url.protocol === "https:" ? process.getBuiltinModule("node:https").request : httpRequest;
  const request = open(url, { ...options, timeout: connectMsMax });
  return request.on("timeout", () => {
    if (request.socket?.connecting || request.method === "CONNECT") request.destroy(new Error("connecting timed out"));
  });
}

function askProxy(proxy: URL, options: Options & { path: string }): ClientRequest {
  const login = Buffer.from(percentDecode(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { ...options.headers, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
  // Node would otherwise check the proxy's certificate against the Host header.
  const servername = isIP(bareHost(proxy)) ? "" : proxy.hostname;
  const request = start(new URL(proxy.origin), { ...options, headers, servername, ca: trustedFor(proxy) });
  return request.on("error", (error) => {
    error.message = `through the proxy ${proxy.origin}: ${error.message}`;
  });
}

/** A connection to `authority`, by CONNECT. */
export function tunnel(proxy: URL, authority: string, signal: AbortSignal | undefined): Promise<Socket> {
  return new Promise((resolve, reject) => {
    askProxy(proxy, { method: "CONNECT", path: authority, headers: { host: authority }, signal })
      .on("error", reject)
      .on("connect", ({ statusCode = 0 }: IncomingMessage, socket: Socket) => {
        if (statusCode >= 200 && statusCode < 300) return resolve(socket.setTimeout(0));
        socket.destroy();
        reject(new Error(`the proxy ${proxy.origin} answered ${statusCode}`));
      })
      .end();
  });
}
