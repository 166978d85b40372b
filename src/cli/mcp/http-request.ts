import { isUtf8 } from "node:buffer";
import { addAbortSignal, Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import * as z from "zod";
import { jsonOf } from "../../client/transport.js";
import type { Masker } from "../../masking/index.js";
import { requestThroughNetwork } from "../../proxy/chassis-link.js";
import { headerOf, type OriginAnswer } from "../../proxy/messages.js";
import { version } from "../../system/version.js";
import { CallFailed, type WorkLink } from "../capabilities/work-link.js";
import { reasonInput } from "./approvals.js";

/** More would crowd a model's context. */
const bodyBytesMax = 256 * 1024;
/** Clients give up on a call after a minute, and would then have nothing of a long stream. */
const requestMsMax = 45_000;

export const httpRequestInput = z.strictObject({
  url: z.url({ protocol: /^https?$/ }).describe("On one of the origins that list_access gives"),
  method: z
    .string()
    .regex(/^[A-Za-z-]{1,32}$/)
    .optional()
    .describe("The default is GET"),
  headers: z
    .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), z.string().regex(/^[\t -~]*$/))
    .optional()
    .describe("Leave out authorization: the key is added for you"),
  body: z.string().optional().describe("As text. Give its Content-Type in headers"),
  reason: reasonInput,
});

/** A cookie may be a credential that the key has earned. */
function shownHeaders({ headers }: OriginAnswer): Record<string, string> {
  const shown = new Map<string, string>();
  for (const [written, value] of headers) {
    const name = written.toLowerCase();
    if (name !== "set-cookie") shown.set(name, shown.has(name) ? `${shown.get(name)}, ${value}` : value);
  }
  return Object.fromEntries(shown);
}

/** Masks before it counts, so that the cut cannot fall inside a secret. */
async function readBody(
  { body }: OriginAnswer,
  masker: Masker,
  signal: AbortSignal,
): Promise<{ bytes: Buffer; whole: boolean }> {
  const masking = masker.stream();
  const parts: Buffer[] = [];
  let [length, whole] = [0, false];
  try {
    for await (const chunk of addAbortSignal(signal, Buffer.isBuffer(body) ? Readable.from([body]) : body)) {
      const part = masking.write(chunk);
      parts.push(part);
      length += part.length;
      if (length > bodyBytesMax) break;
    }
    whole = length <= bodyBytesMax;
  } catch {
    // The answer broke off, or time ran out. What came is still worth having.
  }
  const bytes = whole ? Buffer.concat([...parts, masking.end()]) : Buffer.concat(parts).subarray(0, bodyBytesMax);
  return { bytes, whole };
}

function bodyFields(bytes: Buffer, whole: boolean): object {
  // The decoder holds back a character that a cut has split.
  const text = new StringDecoder().write(bytes);
  const isText = isUtf8(whole ? bytes : bytes.subarray(0, Buffer.byteLength(text)));
  return {
    ...(isText ? { body: text } : { body_base64: bytes.toString("base64") }),
    ...(!whole && { truncated: true }),
  };
}

function refusal(origin: string, answer: OriginAnswer, body: Buffer): CallFailed {
  type Refusal = { error?: { code?: string; approval?: string }; message?: string };
  const { error, message } = jsonOf<Refusal>({ status: answer.status, headers: {}, body });
  const code = error?.code ?? "failed";
  const why = code === "refused" ? "the request was refused" : (message ?? "the request failed");
  return new CallFailed(origin, code, why, headerOf(answer.headers, "txco-rid"), { approval: error?.approval });
}

/** One request through the grant's network. An origin's own error is an answer like any other. */
export async function httpRequest(
  { endpoint, token }: WorkLink,
  masker: Masker,
  request: z.infer<typeof httpRequestInput>,
  cancelled: AbortSignal,
): Promise<object> {
  const { origin } = new URL(request.url);
  const signal = AbortSignal.any([cancelled, AbortSignal.timeout(requestMsMax)]);
  // Some APIs turn away a request that names no client.
  const named = Object.keys(request.headers ?? {}).some((name) => name.toLowerCase() === "user-agent");
  const headers = { ...(!named && { "User-Agent": `txco/${version}` }), ...request.headers };
  const answer = await requestThroughNetwork(endpoint, token, { ...request, headers, signal });
  if (signal.aborted) {
    const message = `there was no answer in ${requestMsMax / 1000} s; the request may have taken effect`;
    throw new CallFailed(origin, "timeout", message, undefined);
  }
  if (!answer.fromOrigin && Buffer.isBuffer(answer.body)) throw refusal(origin, answer, answer.body);
  const { bytes, whole } = await readBody(answer, masker, signal);
  return { status: answer.status, headers: shownHeaders(answer), ...bodyFields(bytes, whole) };
}
