import { createHmac } from "node:crypto";
import type { Dispatcher } from "undici";
import { type DialOptions, EgressRefused, newDispatcher } from "../../runtime/egress.js";
import { withinTime } from "../../runtime/time-limit.js";
import { userAgent } from "../../system/version.js";

const answerMsMax = 15_000;
/** An answer's body means nothing. A short one is read only so that its connection can be used again. */
const bodyBytesMax = 64 * 1024;
const bodyMsMax = 100;

export interface Destination {
  readonly url: string;
  readonly authorization: string | undefined;
  readonly keys: readonly Buffer[];
}

export interface Message {
  readonly id: string;
  readonly contentType: string;
  readonly body: Uint8Array;
}

/** Its message holds no part of the address, which may be a secret, and nothing that the receiver sent but a status. */
export class DeliveryFailure extends Error {
  readonly status: number | undefined;
  readonly retryAfterMs: number;

  constructor(message: string, status?: number, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The headers of Standard Webhooks, with a signature by each key. */
function signatureHeaders({ id, body }: Message, keys: readonly Buffer[], now: number): Record<string, string> {
  const timestamp = String(Math.floor(now / 1000));
  const signatures = keys.map(
    (key) => `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`,
  );
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures.join(" ") };
}

function refusal({ statusCode: status, headers }: Dispatcher.ResponseData, now: number): DeliveryFailure {
  const asked = String(headers["retry-after"]).trim();
  const retryAfterMs = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now || 0;
  const redirect = status >= 300 && status < 400 ? "; redirects are not followed, so give the final address" : "";
  const gone = status === 410 ? "; nothing more is sent until the feed is changed or rewound" : "";
  return new DeliveryFailure(`the receiver answered ${status}${redirect}${gone}`, status, retryAfterMs);
}

function failureOf(error: unknown, signal: AbortSignal): DeliveryFailure {
  if (error instanceof EgressRefused) return new DeliveryFailure(new EgressRefused("the receiver").message);
  if (signal.aborted) return new DeliveryFailure(`the receiver did not answer within ${answerMsMax / 1000} s`);
  const { code, name } = error as NodeJS.ErrnoException;
  return new DeliveryFailure(`the call to the receiver failed (${code ?? name})`);
}

/** The connections to one feed's receiver. */
export class Receiver {
  #dialer: { readonly options: DialOptions; readonly dispatcher: Dispatcher } | undefined;

  /** One POST, with no retry and no redirect. It throws a DeliveryFailure unless the answer is 2xx. */
  async post(to: Destination, message: Message, options: DialOptions, now: number, stop: AbortSignal): Promise<void> {
    const dispatcher = await this.#dispatcherFor(options);
    const { origin, pathname, search } = new URL(to.url);
    const headers = {
      "content-type": message.contentType,
      "user-agent": userAgent,
      authorization: to.authorization,
      ...(to.keys.length > 0 && signatureHeaders(message, to.keys, now)),
    };
    const answer = await withinTime(stop, answerMsMax, (signal) => {
      signal.throwIfAborted();
      // The client would notice a signal only once it is connected.
      signal.addEventListener("abort", () => this.close());
      return dispatcher
        .request({ origin, path: pathname + search, method: "POST", headers, body: message.body })
        .catch((error: unknown) => Promise.reject(failureOf(error, signal)));
    });
    await answer.body.dump({ limit: bodyBytesMax, signal: AbortSignal.timeout(bodyMsMax) }).catch(() => undefined);
    if (answer.statusCode < 200 || answer.statusCode > 299) throw refusal(answer, now);
  }

  close(): void {
    this.#dialer?.dispatcher.destroy(() => undefined);
    this.#dialer = undefined;
  }

  async #dispatcherFor(options: DialOptions): Promise<Dispatcher> {
    if (this.#dialer?.options.ca !== options.ca || this.#dialer?.options.egress !== options.egress) this.close();
    this.#dialer ??= { options, dispatcher: await newDispatcher(options) };
    return this.#dialer.dispatcher;
  }
}
