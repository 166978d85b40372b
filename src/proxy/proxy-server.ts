import { hash, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { bareHost } from "../client/proxy.js";
import { bodyOf, type HeaderList, headersOf, type OriginAnswer, ownAnswer, writeAnswer } from "./messages.js";
import { failureAnswer } from "./origin-client.js";
import { type Router, splice } from "./router.js";
import type { RunAuthority } from "./run-authority.js";

const connectionsMax = 4096;
/** Longer than clients keep an idle connection, so that none sends a request on one that is closing. */
const keepAliveMs = 120_000;
const established = "HTTP/1.1 200 Connection Established\r\n\r\n";

const needsKey = (): OriginAnswer =>
  ownAnswer(407, "unauthorized", "use the whole of HTTPS_PROXY, with its key", [
    ["Proxy-Authenticate", 'Basic realm="txco"'],
  ]);
const misdirected = (): OriginAnswer =>
  ownAnswer(421, "misdirected", "the address, the TLS server name and the Host header must name the same origin");

interface Target {
  readonly origin: string;
  readonly path: string;
  /** The base URL that the request came by, if any. */
  readonly base?: string;
}

function originOf(written: string): string | undefined {
  const url = URL.parse(written);
  return url?.href === `${url?.origin}/` && !written.includes("@") ? url.origin : undefined;
}

/** `URL` would resolve dot segments, and the chassis must judge the path as it was sent. */
function split(url: string): { origin?: string | undefined; path: string } {
  const [, authority, rest = ""] = /^(https?:\/\/[^/?]*)(.*)$/i.exec(url) ?? [];
  return authority === undefined ? { path: url } : { origin: originOf(authority) ?? "", path: rooted(rest) };
}

function rooted(rest: string): string {
  return rest.startsWith("/") ? rest : `/${rest}`;
}

/** The work's way in: a forward proxy, and base URLs, on one port. Every form of request is routed alike. */
export class ProxyServer {
  readonly server: Server = createServer({ requestTimeout: 0, keepAliveTimeout: keepAliveMs });
  /** The address at which the work reaches this server, such as `http://127.0.0.1:4100`. */
  address = "";
  readonly #router: Router;
  readonly #key: string;
  readonly #keyDigest: Buffer;
  readonly #origins: readonly string[];
  readonly #authority: RunAuthority | undefined;
  /** The origin that each intercepted tunnel was opened to. */
  readonly #pinned = new WeakMap<Duplex, string>();
  readonly #tunnels = new Set<Duplex>();

  constructor(router: Router, key: string, origins: readonly string[], authority: RunAuthority | undefined) {
    this.#router = router;
    this.#key = key;
    this.#keyDigest = hash("sha256", key, "buffer");
    this.#origins = origins;
    this.#authority = authority;
    this.server.maxConnections = connectionsMax;
    this.server.on("request", (request, response) => this.#serve(request, response).catch(() => response.destroy()));
    this.server.on("connect", (request, socket, head) =>
      this.#connect(request, socket, head).catch(() => socket.destroy()),
    );
  }

  get proxyUrl(): string {
    return this.address.replace("//", `//txco:${this.#key}@`);
  }

  readonly baseUrlOf = (origin: string): string => `${this.address}/${this.#key}/${this.#origins.indexOf(origin)}`;

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
    for (const socket of this.#tunnels) socket.destroy();
  }

  #isKey(presented: string): boolean {
    return timingSafeEqual(hash("sha256", presented, "buffer"), this.#keyDigest);
  }

  #hasKey({ headers }: IncomingMessage): boolean {
    const login = Buffer.from(headers["proxy-authorization"]?.replace(/^basic +/i, "") ?? "", "base64").toString();
    return this.#isKey(login.slice(login.indexOf(":") + 1));
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const target = this.#targetOf(request);
    if ("status" in target) return writeAnswer(response, target);
    const { origin, path, base } = target;
    if (/websocket/i.test(request.headers.upgrade ?? "")) {
      return writeAnswer(response, ownAnswer(501, "no_websocket", "a WebSocket cannot pass through the chassis"));
    }
    const { method = "GET" } = request;
    const answer = await this.#router.send({
      origin,
      method,
      path,
      headers: headersOf(request),
      ...bodyOf(request, response),
    });
    writeAnswer(response, base === undefined ? answer : { ...answer, headers: rebased(answer.headers, origin, base) });
  }

  #targetOf(request: IncomingMessage): Target | OriginAnswer {
    const { socket, headers } = request;
    const { origin: named, path } = split(request.url ?? "");
    const pinned = this.#pinned.get(socket);
    const origin = pinned ?? named;
    if (origin === undefined || origin === this.address) return this.#byBaseUrl(path);
    if (pinned === undefined && !this.#hasKey(request)) return needsKey();

    const url = URL.parse(origin);
    const servername: unknown = Reflect.get(socket, "servername");
    const agree =
      (named ?? origin) === origin &&
      originOf(`${url?.protocol}//${headers.host}`) === origin &&
      (typeof servername !== "string" || servername.toLowerCase() === url?.hostname);
    return agree ? { origin, path } : misdirected();
  }

  #byBaseUrl(path: string): Target | OriginAnswer {
    const [, key = "", index, rest = ""] = /^\/([^/]*)\/(\d+)([/?].*)?$/.exec(path) ?? [];
    const origin = this.#isKey(key) ? this.#origins[Number(index)] : undefined;
    if (origin === undefined) return ownAnswer(403, "unauthorized", "use the whole of the base URL, with its key");
    return { origin, path: rooted(rest), base: this.baseUrlOf(origin) };
  }

  async #connect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    this.#tunnels.add(socket);
    socket.on("error", () => socket.destroy()).on("close", () => this.#tunnels.delete(socket));
    if (!this.#hasKey(request)) return refuseTunnel(socket, needsKey());
    const [secure, plain] = [originOf(`https://${request.url}`), originOf(`http://${request.url}`)];
    if (secure === undefined || plain === undefined || this.#pinned.has(socket))
      return refuseTunnel(socket, misdirected());
    const origin =
      plain === this.address || (this.#router.declares(plain) && !this.#router.declares(secure)) ? plain : secure;
    socket.unshift(head);

    if (origin === this.address || this.#router.hasSecret(origin)) return this.#intercept(socket, origin);
    if (!this.#router.goesUntouched(origin)) {
      // The chassis refuses it, and so it is on the record.
      return refuseTunnel(socket, await this.#router.send({ origin, method: "CONNECT", path: "/", headers: [] }));
    }
    try {
      const onward = await this.#router.connect(origin);
      socket.write(established);
      splice(socket, onward);
    } catch (error) {
      refuseTunnel(socket, failureAnswer(origin, error));
    }
  }

  async #intercept(socket: Duplex, origin: string): Promise<void> {
    const url = new URL(origin);
    const secureContext = url.protocol === "https:" ? await this.#authority?.contextFor(bareHost(url)) : undefined;
    if (socket.destroyed) return;
    socket.write(established);
    const inner = secureContext
      ? new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] })
      : socket;
    this.#pinned.set(inner, origin);
    this.server.emit("connection", inner);
  }
}

function refuseTunnel(socket: Duplex, { status, headers, body }: OriginAnswer): void {
  const lines = [`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...headers.map((header) => header.join(": "))];
  socket.write(`${lines.join("\r\n")}\r\nConnection: close\r\n\r\n`);
  socket.resume().end(Buffer.isBuffer(body) ? body : undefined);
}

/** Keeps a redirect within the origin under the base URL, since the client may know no other way there. */
function rebased(headers: HeaderList, origin: string, base: string): HeaderList {
  return headers.map(([name, value]) => {
    if (name.toLowerCase() !== "location") return [name, value];
    const path = value.startsWith(`${origin}/`) ? value.slice(origin.length) : value;
    return [name, /^\/(?!\/)/.test(path) ? base + path : value];
  });
}
