import type { Masker } from "../../masking/index.js";
import type { Json, JsonObject } from "../../rules/index.js";
import { version } from "../../system/version.js";

const answerBytesMax = 1024 * 1024;
const answerLevelsMax = 64;

type FailureCode =
  "invalid_arg" | "secret_not_found" | "unavailable" | "timeout" | "transport" | "status" | "too_large" | "bad_answer";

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
}

export interface HttpResponse {
  readonly origin: string;
  readonly status: number;
  readonly bytes: Buffer;
}

/** One request, with no retry and no redirect. Messages name only the origin, since a path may hold a key. */
export async function send({ url, method, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
  // Lint reads this op's options, and should not wait for the client to load.
  const { request } = await import("undici");
  const { origin } = url;
  const all = new Map([["accept", "application/json"], ["user-agent", `txco-ledger/${version}`], ...headers]);
  if (body !== undefined && !all.has("content-type")) all.set("content-type", "application/json");
  try {
    const response = await request(url, { method, headers: all, body, signal, headersTimeout: 0, bodyTimeout: 0 });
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
  const answer = parsed === undefined ? undefined : scrub(parsed, (text) => masker?.maskText(text) ?? text, 0);
  if (status < 200 || status > 299) {
    const hint = status >= 300 && status < 400 ? "; redirects are not followed, so EXEC the final address" : "";
    throw new HttpFailure("status", `${origin} answered ${status}${hint}`, { status, answer: answer ?? null });
  }
  if (answer === undefined) throw new HttpFailure("bad_answer", `the answer from ${origin} is not JSON`, { status });
  return answer;
}

function parseJson(bytes: Buffer): Json | undefined {
  // This drops a byte order mark too.
  const text = bytes.toString().trim();
  try {
    return text === "" ? {} : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Scrubs after parsing, so that no escape hides a value and no marker breaks the syntax. */
function scrub(value: Json, mask: (text: string) => string, level: number): Json {
  if (typeof value === "string") return mask(value);
  if (typeof value === "number") return mask(String(value)) === String(value) ? value : mask(String(value));
  if (typeof value !== "object" || value === null) return value;
  if (level === answerLevelsMax) {
    throw new HttpFailure("bad_answer", `the answer is nested over ${answerLevelsMax} levels deep`);
  }
  if (Array.isArray(value)) return value.map((item) => scrub(item, mask, level + 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [mask(key), scrub(item, mask, level + 1)]));
}
