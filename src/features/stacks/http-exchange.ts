import type { Dispatcher } from "undici";
import type { Masker } from "../../masking/index.js";
import { maskJson } from "../../masking/json.js";
import type { Json, JsonObject } from "../../rules/index.js";
import { EgressRefused } from "../../runtime/egress.js";
import { outsideValue } from "../../runtime/outside-input.js";
import { userAgent } from "../../system/version.js";

const answerBytesMax = 1024 * 1024;

type FailureCode =
  | "invalid_arg"
  | "secret_not_found"
  | "unavailable"
  | "timeout"
  | "transport"
  | "status"
  | "too_large"
  | "bad_answer"
  | "egress";

export class HttpFailure extends Error {
  readonly code: FailureCode;
  readonly details: JsonObject;

  constructor(code: FailureCode, message: string, details: JsonObject = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

export interface HttpRequest {
  readonly url: URL;
  readonly method: string;
  /** By lowercase name. */
  readonly headers: ReadonlyMap<string, string>;
  readonly body: string | undefined;
  readonly signal: AbortSignal;
  /** With none, any address is dialled. */
  readonly dispatcher?: Dispatcher | undefined;
}

export interface HttpResponse {
  readonly origin: string;
  readonly status: number;
  readonly bytes: Buffer;
}

/** One request, with no retry and no redirect. Messages name only the origin, since a path may hold a key. */
export async function send({ url, method, headers, body, signal, dispatcher }: HttpRequest): Promise<HttpResponse> {
  // Lint reads this op's options, and should not wait for the client to load.
  const { request } = await import("undici");
  const { origin } = url;
  const all = new Map([["accept", "application/json"], ["user-agent", userAgent], ...headers]);
  if (body !== undefined && !all.has("content-type")) all.set("content-type", "application/json");
  try {
    const response = await request(url, {
      method,
      headers: all,
      body,
      signal,
      dispatcher,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of response.body) {
      length += chunk.length;
      if (length > answerBytesMax) throw new HttpFailure("too_large", `${origin} sent over ${answerBytesMax} bytes`);
      chunks.push(chunk);
    }
    return { origin, status: response.statusCode, bytes: Buffer.concat(chunks) };
  } catch (error) {
    if (error instanceof HttpFailure) throw error;
    if (error instanceof EgressRefused) throw new HttpFailure("egress", error.message);
    if (signal.reason === "timeout") {
      throw new HttpFailure("timeout", `${origin} did not answer in time; allow it longer WITH timeout`);
    }
    if (signal.aborted) throw new HttpFailure("unavailable", "the run or this node is stopping");
    const { code, name } = error as NodeJS.ErrnoException;
    throw new HttpFailure("transport", `the call to ${origin} failed (${code ?? name})`);
  }
}

/** The JSON of a 2xx answer, scrubbed of what `masker` knows. */
export function readAnswer({ origin, status, bytes }: HttpResponse, masker: Masker | undefined): Json {
  const parsed = parseJson(bytes);
  const answer = masker === undefined ? parsed : maskJson(parsed, masker);
  if (status < 200 || status > 299) {
    const hint = status >= 300 && status < 400 ? "; redirects are not followed, so EXEC the final address" : "";
    throw new HttpFailure("status", `${origin} answered ${status}${hint}`, { status, answer: answer ?? null });
  }
  if (answer === undefined)
    throw new HttpFailure("bad_answer", `the answer from ${origin} is not JSON, or is nested too deeply`, { status });
  return answer;
}

function parseJson(bytes: Buffer): Json | undefined {
  // This drops a byte order mark too.
  const text = bytes.toString().trim();
  try {
    const value: Json = text === "" ? {} : JSON.parse(text);
    return outsideValue.safeParse(value).success ? value : undefined;
  } catch {
    return undefined;
  }
}
