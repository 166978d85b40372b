import type { IncomingMessage, ServerResponse } from "node:http";
import type { Readable, Writable } from "node:stream";

/** In order, with names as they were written. */
export type HeaderList = readonly (readonly [name: string, value: string])[];

/** A request on its way to an origin. Its headers hold nothing about the connection or the body's length. */
export interface OriginRequest {
  readonly origin: string;
  readonly method: string;
  /** With its query, exactly as the work sent it. */
  readonly path: string;
  readonly headers: HeaderList;
  readonly body?: Buffer | Readable | undefined;
  /** For approvers, if a rule holds the request. The origin never gets it. */
  readonly reason?: string | undefined;
  /** Of a streamed body, if it is known. */
  readonly length?: number | undefined;
  /** Takes what to do if whoever asked goes away. An AbortSignal for each request would cost more than the rest. */
  readonly whenAbandoned?: ((giveUp: () => void) => void) | undefined;
}

export interface OriginAnswer {
  readonly status: number;
  readonly headers: HeaderList;
  readonly body: Buffer | Readable;
  /** False when txco answers in the origin's place, as it does for a refusal. */
  readonly fromOrigin: boolean;
}

/** It answers every failure that it foresees, and rejects only for a bug. */
export type SendRequest = (request: OriginRequest) => Promise<OriginAnswer>;

const aboutConnection =
  /^(host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|proxy-.*|http2-settings)$/i;

export function withoutHeaders(headers: HeaderList, names: RegExp): HeaderList {
  return headers.filter(([name]) => !names.test(name));
}

export function headerOf(headers: HeaderList, lowerCaseName: string): string | undefined {
  return headers.find(([name]) => name.toLowerCase() === lowerCaseName)?.[1];
}

/** Drops those that describe one connection, and so are not passed on. */
export function endToEnd(headers: HeaderList): HeaderList {
  return withoutHeaders(headers, aboutConnection);
}

export function headersOf({ rawHeaders }: IncomingMessage): HeaderList {
  const headers: [string, string][] = [];
  for (let at = 0; at < rawHeaders.length; at += 2) headers.push([rawHeaders[at] ?? "", rawHeaders[at + 1] ?? ""]);
  return endToEnd(headers);
}

/** The body, if all of it has arrived already. Passing it on in one piece costs much less than a stream. */
export function wholeBody(message: IncomingMessage): Buffer | undefined {
  return message.complete ? (message.read() ?? Buffer.alloc(0)) : undefined;
}

/** The part of an `OriginRequest` that is the incoming request's body, and its caller's patience. */
export function bodyOf(
  request: IncomingMessage,
  response: ServerResponse,
): Pick<OriginRequest, "body" | "length" | "whenAbandoned"> {
  const length = request.headers["transfer-encoding"] ? undefined : Number(request.headers["content-length"] ?? 0);
  const whenAbandoned = (giveUp: () => void): void => {
    if (response.destroyed) giveUp();
    else response.on("close", () => response.writableFinished || giveUp());
  };
  return { body: length === 0 ? undefined : request, length, whenAbandoned };
}

/** The header that says where a request's body ends. Without it, a body could be read as a second request. */
export function framingOf({ method, body, length }: Pick<OriginRequest, "method" | "body" | "length">): HeaderList {
  const known = body === undefined ? 0 : Buffer.isBuffer(body) ? body.length : length;
  if (known === undefined) return [["Transfer-Encoding", "chunked"]];
  return known === 0 && (method === "GET" || method === "HEAD") ? [] : [["Content-Length", String(known)]];
}

/**
 * Pipes with back-pressure. If either end is cut short, so is the other, so a truncated body never looks whole.
 * `pipeline` does the same, but builds an error for every stream that ends well.
 */
export function forward(from: Readable, to: Writable): void {
  const cutTarget = (): void => void (from.readableEnded || to.destroy());
  const cutSource = (): void => void (from.readableEnded || from.destroy());
  from.on("error", cutTarget).on("close", cutTarget);
  to.on("error", cutSource).on("close", cutSource);
  if (from.destroyed) cutTarget();
  else if (to.destroyed) cutSource();
  else from.pipe(to);
}

/** Writes a request's body. If the other side stops reading, the rest is dropped, so that its answer still arrives. */
export function sendBody(body: OriginRequest["body"], to: Writable): void {
  if (body === undefined || Buffer.isBuffer(body)) to.end(body);
  else if (body.destroyed) to.destroy();
  else {
    const cut = (): void => void (body.readableEnded || to.destroy());
    body.on("error", cut).on("close", cut).pipe(to);
    to.on("close", () => body.unpipe(to).resume());
  }
}

export function writeAnswer(response: ServerResponse, { status, headers, body }: OriginAnswer): void {
  response.writeHead(status, headers.flat());
  if (Buffer.isBuffer(body)) response.end(body);
  else {
    forward(body, response);
    // The head goes out with the first bytes if they are at hand, and alone if the origin is still thinking.
    let silent = true;
    body.once("data", () => (silent = false));
    setImmediate(() => silent && !response.writableEnded && response.flushHeaders());
  }
}

/** txco's own answer. The top-level `message` is what clients such as `gh` print. */
export function ownAnswer(
  status: number,
  code: string,
  message: string,
  headers: HeaderList = [],
  approval?: string,
): OriginAnswer {
  const body = Buffer.from(JSON.stringify({ ok: false, error: { code, approval }, message: `txco: ${message}` }));
  const described: HeaderList = [
    ["Content-Type", "application/json"],
    ["Content-Length", String(body.length)],
  ];
  return { status, headers: [...described, ...headers], body, fromOrigin: false };
}
