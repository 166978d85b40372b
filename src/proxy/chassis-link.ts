import type { ClientRequest, IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import * as z from "zod";
import { openRequest } from "../client/connection.js";
import { type Endpoint, errorOf, exchange, jsonOf } from "../client/transport.js";
import { framingOf, headersOf, type OriginAnswer, type OriginRequest, ownAnswer, sendBody } from "./messages.js";
import { answerHeadBytesMax, causeOf } from "./origin-client.js";
import { encodeHead, networkPath, type OriginView, originAnswerIn, originView, requestHeader } from "./wire.js";

/** A load balancer may keep the chassis's go-ahead to itself, so a body waits only this long for it. */
const goAheadMsMax = 1000;
/** A head can double in size as JSON. */
const maxHeaderSize = 4 * answerHeadBytesMax;

/** The origins that a run token's sandboxes declare. */
export async function listOrigins(endpoint: Endpoint, runToken: string): Promise<OriginView[]> {
  const answer = await exchange(endpoint, networkPath, { method: "GET", headers: { "txco-run-grant": runToken } });
  if (answer.status !== 200) throw errorOf(answer);
  return z.object({ origins: z.array(originView) }).parse(jsonOf(answer)).origins;
}

/**
 * Has the chassis decide one request and send it. `endpoint` may be a grant socket. A streamed body is left unread if
 * the request is refused at once, so that it can be put again under a renewed grant.
 */
export async function sendThroughChassis(
  endpoint: Endpoint,
  runToken: string,
  request: OriginRequest,
): Promise<OriginAnswer> {
  const { origin, method, path, headers, body, reason } = request;
  const waits = body !== undefined && !Buffer.isBuffer(body);
  const own = {
    "txco-run-grant": runToken,
    [requestHeader]: encodeHead({ origin, method, path, headers, reason, waits }),
    "content-type": "application/octet-stream",
    ...Object.fromEntries(framingOf({ ...request, method: "POST" })),
  };
  try {
    const { url, ca, socketPath } = endpoint;
    const target = new URL(url.replace(/\/+$/, "") + networkPath);
    const outgoing = await openRequest(target, { method: "POST", headers: own, ca, socketPath, maxHeaderSize });
    const answered = new Promise<IncomingMessage>((resolve, reject) =>
      outgoing.on("response", resolve).on("error", reject),
    );
    request.whenAbandoned?.(() => outgoing.destroy());
    if (waits) sendOnGoAhead(outgoing, body);
    else sendBody(body, outgoing);

    const response = await answered;
    const relayed = originAnswerIn(response);
    if (relayed !== undefined) return relayed;
    const refusal = { status: response.statusCode ?? 502, headers: headersOf(response), body: await buffer(response) };
    if (!outgoing.writableEnded) outgoing.destroy();
    return { ...refusal, fromOrigin: false };
  } catch (error) {
    return ownAnswer(503, "unavailable", `there was no answer from the chassis (${causeOf(error)})`);
  }
}

function sendOnGoAhead(outgoing: ClientRequest, body: OriginRequest["body"]): void {
  let waiting = true;
  const settle = (send: boolean): void => {
    clearTimeout(timer);
    if (waiting && send) sendBody(body, outgoing);
    waiting = false;
  };
  const timer = setTimeout(() => settle(true), goAheadMsMax);
  outgoing.on("information", () => settle(true)).on("close", () => settle(false));
  outgoing.on("response", ({ statusCode }) => settle(statusCode === 200)).flushHeaders();
}

export interface SimpleRequest {
  readonly url: string;
  readonly method?: string | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: Buffer | string | undefined;
  readonly reason?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** One request by a program that holds a run token. The caller reads or destroys the answer's body. */
export function requestThroughNetwork(
  endpoint: Endpoint,
  runToken: string,
  { url, method = "GET", headers = {}, body, reason, signal }: SimpleRequest,
): Promise<OriginAnswer> {
  const { origin, pathname, search } = new URL(url);
  return sendThroughChassis(endpoint, runToken, {
    origin,
    method: method.toUpperCase(),
    path: pathname + search,
    headers: Object.entries(headers),
    body: body === undefined ? undefined : Buffer.from(body),
    reason,
    whenAbandoned: (giveUp) => (signal?.aborted ? giveUp() : signal?.addEventListener("abort", giveUp, { once: true })),
  });
}
