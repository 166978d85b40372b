import { once } from "node:events";
import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, type SecureContext } from "node:tls";
import { trustedFor, tunnel } from "../client/connection.js";
import { bareHost, proxyFor } from "../client/proxy.js";
import {
  endToEnd,
  framingOf,
  type OriginAnswer,
  type OriginRequest,
  ownAnswer,
  sendBody,
  withoutHeaders,
} from "./messages.js";

const connectMsMax = 10_000;
/** Under the five seconds after which Node's own servers close an idle connection. */
const keepAliveMs = 4000;
export const answerHeadBytesMax = 64 * 1024;

export interface DialOptions {
  /** Resolves a host, even one that is an address, to the addresses that may be dialled. */
  readonly lookup?: LookupFunction | undefined;
}

export interface OriginOptions extends DialOptions {
  readonly ca?: string | undefined;
  /** How long no byte may pass in either direction. With 0, there is no limit. */
  readonly idleMs: number;
}

class OriginSilent extends Error {}

function checkedAddress(lookup: LookupFunction, host: string): Promise<string> {
  return new Promise((resolve, reject) =>
    lookup(host, {}, (error, address) => (error ? reject(error) : resolve(String(address)))),
  );
}

async function ready<Connecting extends Socket>(socket: Connecting, event: string): Promise<Connecting> {
  const timer = setTimeout(() => socket.destroy(new OriginSilent("connecting timed out")), connectMsMax);
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}

/** A TCP connection to the origin, through the proxy that this process's environment names for it. */
export async function dial(origin: URL, { lookup }: DialOptions = {}): Promise<Socket> {
  const port = Number(origin.port || (origin.protocol === "https:" ? 443 : 80));
  const proxy = proxyFor(origin, process.env);
  const named = bareHost(origin);
  // A proxy would resolve the name again, and `connect` asks nobody about an address.
  const host = lookup && (proxy || isIP(named)) ? await checkedAddress(lookup, named) : named;
  if (proxy === undefined) return ready(connect({ host, port, lookup, noDelay: true }), "connect");
  return tunnel(proxy, `${isIP(host) === 6 ? `[${host}]` : host}:${port}`, undefined);
}

/** Calls one origin over connections of its own. It follows no redirect, and never sends a request twice. */
export class OriginClient {
  readonly #url: URL;
  readonly #options: OriginOptions;
  readonly #agent = new Agent({ keepAlive: true, timeout: keepAliveMs });
  #trust: SecureContext | undefined;

  constructor(origin: string, options: OriginOptions) {
    this.#url = new URL(origin);
    this.#options = options;
    const createConnection = (_: unknown, done: (error: Error | null, socket?: Socket) => void): void =>
      void this.#connect().then((socket) => done(null, socket), done);
    Object.assign(this.#agent, { createConnection });
  }

  /** Resolves when the answer's head has arrived. */
  send(request: OriginRequest): Promise<IncomingMessage> {
    const { method, path, body } = request;
    const given = withoutHeaders(endToEnd(request.headers), /^content-length$/i);
    const headers = [["Host", this.#url.host], ...given, ...framingOf(request)].flat();
    const { idleMs } = this.#options;
    return new Promise((resolve, reject) => {
      const outgoing = httpRequest({ agent: this.#agent, method, path, headers, maxHeaderSize: answerHeadBytesMax });
      outgoing.on("response", resolve).on("error", reject);
      outgoing.on("upgrade", (_, socket: Socket) => {
        socket.destroy();
        reject(new Error("it switched protocols unasked"));
      });
      outgoing.setTimeout(idleMs, () => outgoing.destroy(new OriginSilent(`it was silent for ${idleMs} ms`)));
      request.whenAbandoned?.(() => outgoing.destroy());
      sendBody(body, outgoing);
    });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #connect(): Promise<Socket> {
    if (this.#url.protocol === "http:") return dial(this.#url, this.#options);
    this.#trust ??= createSecureContext({ ca: this.#options.ca ?? trustedFor(this.#url) });
    const socket = await dial(this.#url, this.#options);
    const host = bareHost(this.#url);
    const secured = { socket, host, servername: isIP(host) ? undefined : host, secureContext: this.#trust };
    // Named outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    return ready(connectTls({ ...secured, rejectUnauthorized: true, ALPNProtocols: ["http/1.1"] }), "secureConnect");
  }
}

/** In a few words that hold nothing that the origin chose. */
export function causeOf(error: unknown): string {
  const { code, message } = error as NodeJS.ErrnoException;
  return code ?? message;
}

export function failureAnswer(origin: string, error: unknown): OriginAnswer {
  const [status, code] = error instanceof OriginSilent ? [504, "origin_timeout"] : [502, "origin_failed"];
  return ownAnswer(status, code, `the request to ${origin} failed: ${causeOf(error)}`);
}
