import type { Socket } from "node:net";
import type { Duplex, Readable } from "node:stream";
import { LRUCache } from "lru-cache";
import { forward, headersOf, type OriginAnswer, type OriginRequest, type SendRequest } from "./messages.js";
import { type DialOptions, dial, failureAnswer, OriginClient } from "./origin-client.js";
import type { OriginView } from "./wire.js";

const grantCheckEveryMs = 2000;

export interface RouterOptions extends DialOptions {
  readonly origins: readonly OriginView[];
  /** Takes a request to the chassis. */
  readonly send: SendRequest;
  /**
   * Given for isolated work, which reaches only its origins, and those only while its grant lasts. The chassis does
   * not see a tunnel, so this is asked now and then whether the grant has ended.
   */
  readonly confinedUntil?: (() => Promise<boolean>) | undefined;
}

/** Says which way each origin is reached: through the chassis, which adds a secret or refuses, or untouched. */
export class Router {
  readonly #options: RouterOptions;
  readonly #clients = new LRUCache<string, OriginClient>({ max: 256 });
  readonly #untouched = new Set<Readable>();
  readonly #timer: NodeJS.Timeout | undefined;
  #ended = false;

  constructor(options: RouterOptions) {
    this.#options = options;
    this.#timer = options.confinedUntil && setInterval(() => this.#checkGrant(), grantCheckEveryMs).unref();
  }

  hasSecret(origin: string): boolean {
    return this.#options.origins.some((each) => each.origin === origin && each.allow !== undefined);
  }

  declares(origin: string): boolean {
    return this.#options.origins.some((each) => each.origin === origin);
  }

  goesUntouched(origin: string): boolean {
    if (this.hasSecret(origin)) return false;
    return this.#options.confinedUntil === undefined || (this.declares(origin) && !this.#ended);
  }

  readonly send: SendRequest = (request) =>
    this.goesUntouched(request.origin) ? this.#sendUntouched(request) : this.#options.send(request);

  /** A connection to an origin that goes untouched. */
  async connect(origin: string): Promise<Socket> {
    return this.#tracked(await dial(new URL(origin), this.#options));
  }

  close(): void {
    clearInterval(this.#timer);
    this.#cutUntouched();
    for (const client of this.#clients.values()) client.close();
  }

  async #sendUntouched(request: OriginRequest): Promise<OriginAnswer> {
    const { origin } = request;
    const client = this.#clients.get(origin) ?? new OriginClient(origin, { lookup: this.#options.lookup, idleMs: 0 });
    this.#clients.set(origin, client);
    try {
      const body = this.#tracked(await client.send(request));
      return { status: body.statusCode ?? 502, headers: headersOf(body), body, fromOrigin: true };
    } catch (error) {
      return failureAnswer(origin, error);
    }
  }

  #tracked<Stream extends Readable>(stream: Stream): Stream {
    this.#untouched.add(stream);
    stream.on("close", () => this.#untouched.delete(stream));
    return stream;
  }

  async #checkGrant(): Promise<void> {
    this.#ended = (await this.#options.confinedUntil?.().catch(() => undefined)) ?? this.#ended;
    if (this.#ended) this.#cutUntouched();
  }

  #cutUntouched(): void {
    for (const stream of this.#untouched) stream.destroy();
  }
}

/** Joins two connections, each of which may end its own half first. */
export function splice(client: Duplex, origin: Socket): void {
  origin.allowHalfOpen = true;
  forward(client, origin);
  forward(origin, client);
}
