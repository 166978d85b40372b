import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { backingOff } from "../sandbox-cli/back-off.js";
import { openRequest } from "./connection.js";

/** A refusal or failure that the chassis reported. Branch on `code`. */
export class ApiError extends Error {
  readonly code: string;
  /** The HTTP status, or 0 when the chassis could not be reached. */
  readonly status: number;
  /** The request's id, which `txco trace` and `txco audit explain` take. */
  readonly rid: string | undefined;
  /** For a request that is held: the approval to wait for. */
  readonly approval: string | undefined;

  constructor(code: string, message: string, status: number, rid?: string, approval?: string) {
    super(message);
    this.approval = approval;
    this.name = "ApiError";
    this.code = code;
    this.status = status;
    this.rid = rid;
  }
}

/** Whether the same request may succeed later with nothing changed but the chassis's health or load. */
export function isPassing(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);
}

export interface Endpoint {
  /** The admin listener, such as `http://127.0.0.1:8081`. */
  readonly url: string;
  /** PEM certificates to trust instead of those in `SSL_CERT_FILE`, or Node's own. */
  readonly ca?: string | Buffer | undefined;
  /** Connect here instead of to the URL's host. */
  readonly socketPath?: string | undefined;
}

export interface HttpRequest {
  readonly method?: "GET" | "POST";
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly body?: Buffer | string | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface HttpAnswer {
  readonly status: number;
  readonly headers: Record<string, string>;
  readonly body: Buffer;
}

function unreachable({ url, socketPath }: Endpoint, { message }: Error): ApiError {
  const where = socketPath ?? new URL(url).origin;
  const next = "start one with `txco serve` or `txco dev`, or check TXCO_URL and TXCO_CA_FILE";
  return new ApiError("unreachable", `no answer from the chassis at ${where} (${message}); ${next}`, 0);
}

/** Resolves when the answer's head has arrived, whatever its status. A rate is first waited out, for up to a minute. */
export async function send(endpoint: Endpoint, path: string, options: HttpRequest): Promise<IncomingMessage> {
  const waitAfter = backingOff();
  for (;;) {
    const response = await sendOnce(endpoint, path, options);
    const waitMs = response.statusCode === 429 ? waitAfter(response.headers["retry-after"]) : undefined;
    if (waitMs === undefined) return response;
    response.resume();
    await sleep(waitMs, undefined, { signal: options.signal }).catch((error: Error) =>
      Promise.reject(unreachable(endpoint, error)),
    );
  }
}

function sendOnce(endpoint: Endpoint, path: string, options: HttpRequest): Promise<IncomingMessage> {
  const { url, ca, socketPath } = endpoint;
  const { method = "POST", body, signal } = options;
  const given = Object.entries({ "content-type": body && "application/json", ...options.headers });
  const headers = Object.fromEntries(given.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  const target = new URL(url.replace(/\/+$/, "") + path);
  return new Promise((resolve, reject) => {
    const fail = (error: Error): void => reject(unreachable(endpoint, error));
    openRequest(target, { method, headers, ca, socketPath, signal })
      .then((request) => request.on("response", resolve).on("error", fail).end(body))
      .catch(fail);
  });
}

export async function readAnswer(endpoint: Endpoint, response: IncomingMessage): Promise<HttpAnswer> {
  const body = await response
    .toArray()
    .then(Buffer.concat, (error: Error) => Promise.reject(unreachable(endpoint, error)));
  const headers = Object.fromEntries(Object.entries(response.headers).map(([name, value]) => [name, String(value)]));
  return { status: response.statusCode ?? 0, headers, body };
}

export async function exchange(endpoint: Endpoint, path: string, options: HttpRequest): Promise<HttpAnswer> {
  return readAnswer(endpoint, await send(endpoint, path, options));
}

/** The answer's JSON, taken to be what the route promises. */
export function jsonOf<Body>({ status, body }: HttpAnswer): Body {
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new ApiError("unreachable", `the answer (status ${status}) is not from a txco chassis; check TXCO_URL`, 0);
  }
}

export function errorOf(answer: HttpAnswer): ApiError {
  const {
    code = "failed",
    message = code,
    approval,
  } = jsonOf<{ error?: { code?: string; message?: string; approval?: string } } | null>(answer)?.error ?? {};
  return new ApiError(code, message, answer.status, answer.headers["txco-rid"], approval);
}
