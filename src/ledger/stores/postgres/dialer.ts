import { type LookupFunction, Socket } from "node:net";
import pg from "pg";
import { callMsMax } from "../limits.js";
import { bounded, ignore, UnfitServerError } from "../remote.js";
import type { ServerUrl } from "../url.js";
import { NoChannelBindingError, requireChannelBinding } from "./channel-binding.js";
import { type Transport, tlsOptionNames, tlsOptionsOf, transportsOf } from "./transports.js";

const connectionsMax = 8;
const noTls = "The server does not support SSL connections";
const certificateCodes = /CERT|CRL|SIGNATURE|ISSUER|INVALID_(CA|PURPOSE)/;
const handshakeCodes = /^(ERR_O?SSL_|EPROTO$)/;
/** `pg_hba.conf` may have a line for another transport. */
const notAuthorized = "28000";

interface Route {
  readonly transport: Transport;
  readonly Client: new () => pg.Client;
  readonly pool: pg.Pool;
}

/** For a URL that someone who is no admin chose. */
export interface DialLimits {
  /** Resolves its host. */
  readonly lookup?: LookupFunction | undefined;
  /** The node's own client certificate is not offered. */
  readonly anonymous?: boolean;
}

/** Makes connections by the first transport that the server takes, as libpq does, and stays with it while it works. */
export class Dialer {
  readonly #url: ServerUrl;
  readonly #limits: DialLimits;
  readonly #routes: readonly Route[];
  readonly #sockets = new Set<Socket>();
  #current: Route;
  /** A server whose certificate has passed every check is never again taken on less. */
  #verified = false;

  constructor(url: ServerUrl, limits: DialLimits = {}) {
    this.#url = url;
    this.#limits = limits;
    this.#routes = transportsOf(url).map((transport): Route => this.#routeOf(transport));
    this.#current = this.#routes[0] as Route;
  }

  async checkOut(): Promise<pg.PoolClient> {
    const others = this.#verified ? [] : this.#routes.filter((route): boolean => route !== this.#current);
    const refusals: Error[] = [];
    for (const route of [this.#current, ...others]) {
      try {
        const client = await route.pool.connect();
        this.#verified ||= route.transport.check === "full";
        if (!this.#verified || route.transport.check === "full") this.#current = route;
        return client;
      } catch (error) {
        if (!refusesTransport(error as Error)) throw error;
        refusals.push(error as Error);
      }
    }
    throw this.#explain(refusals);
  }

  /** A connection outside the pool, not yet connected. */
  newClient(): pg.Client {
    return new this.#current.Client();
  }

  dropSockets(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  async close(): Promise<void> {
    if (this.#current.pool.ending) return;
    await bounded(Promise.all(this.#routes.map(({ pool }): Promise<void> => pool.end()))).catch(ignore);
    this.dropSockets();
  }

  #routeOf(transport: Transport): Route {
    const url = this.#url;
    const { anonymous } = this.#limits;
    const config = {
      connectionString: withoutTlsOptions(url.text),
      sslnegotiation: url.options.get("sslnegotiation") ?? undefined,
      enableChannelBinding: transport.channelBinding,
      fallback_application_name: "txco",
      connectionTimeoutMillis: callMsMax,
      keepAlive: true,
      stream: (): Socket => this.#newSocket(),
    };
    let ssl = tlsOptionsOf(url, transport, anonymous);
    class Client extends pg.Client {
      constructor() {
        try {
          ssl = tlsOptionsOf(url, transport, anonymous);
        } catch {
          // A file that is being renewed may be missing for a moment, and the pool cannot take an error from here.
        }
        super({ ...config, ssl } as pg.ClientConfig);
        // The pool drops a broken connection by itself, and a query in flight reports its own failure.
        this.on("error", ignore);
        if (transport.channelBinding) requireChannelBinding(this);
      }
    }
    const limits = { max: connectionsMax, connectionTimeoutMillis: callMsMax, allowExitOnIdle: true };
    return { transport, Client, pool: new pg.Pool({ ...limits, Client }).on("error", ignore) };
  }

  #newSocket(): Socket {
    const socket = new Socket();
    const { lookup } = this.#limits;
    if (lookup !== undefined) {
      // `pg` connects with a port and a host, and takes no lookup.
      const connect = socket.connect.bind(socket);
      Object.assign(socket, { connect: (port: number, host: string): Socket => connect({ port, host, lookup }) });
    }
    this.#sockets.add(socket);
    return socket.once("close", (): unknown => this.#sockets.delete(socket));
  }

  #explain(refusals: readonly Error[]): Error {
    const { description } = this.#url;
    const causes = new Set(refusals.map(({ message }): string => message).filter((cause): boolean => cause !== noTls));
    const cause = [...causes].join("; ");
    if (causes.size === 0) {
      return new UnfitServerError(
        `${description} does not offer TLS. Turn ssl on in the server, or allow plain text with sslmode=disable.`,
      );
    }
    const last = refusals.findLast(({ message }): boolean => message !== noTls);
    if (!distrusts(last as Error)) return new UnfitServerError(`${description} refused the connection: ${cause}.`);
    return new UnfitServerError(
      `${description} has a certificate that is not trusted: ${cause}. Name its authority with sslrootcert=FILE or ` +
        "PGSSLROOTCERT, and use a host name that it lists. To encrypt without checking, use sslmode=no-verify.",
    );
  }
}

/** Only a definite answer leads to the next transport, so that a restart or a cut never ends in a weaker one. */
function refusesTransport(error: NodeJS.ErrnoException): boolean {
  if (error instanceof pg.DatabaseError) return error.code === notAuthorized;
  return error.message === noTls || handshakeCodes.test(error.code ?? "") || distrusts(error);
}

function distrusts(error: NodeJS.ErrnoException): boolean {
  const { code = "" } = error;
  return error instanceof NoChannelBindingError || (certificateCodes.test(code) && !handshakeCodes.test(code));
}

function withoutTlsOptions(url: string): string {
  const [address, ...query] = url.split("?");
  const options = query.join("?").split("&");
  return `${address}?${options.filter((option): boolean => !tlsOptionNames.test(option.split("=")[0] ?? "")).join("&")}`;
}
