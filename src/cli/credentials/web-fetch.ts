import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { openRequest } from "../../client/connection.js";

const answerMsMax = 30_000;
const answerBytesMax = 1024 * 1024;

export interface WebRequest {
  readonly method?: string;
  readonly headers: Record<string, string>;
  readonly body?: unknown;
  readonly ca?: string | undefined;
}

/** A `fetch` that takes the same proxy and certificates as a call to the chassis, and follows no redirect. */
export async function webFetch(url: string, { method = "GET", headers, body, ca }: WebRequest): Promise<Response> {
  const request = await openRequest(new URL(url), { method, headers, ca, signal: AbortSignal.timeout(answerMsMax) });
  const [response] = (await once(request.end(body?.toString()), "response")) as [IncomingMessage];
  // From here on, a failure shows in the response.
  request.on("error", () => {});
  let bytes = Buffer.alloc(0);
  for await (const chunk of response) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > answerBytesMax) throw new Error("its answer is larger than 1 MiB");
  }
  const received = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(bytes.length > 0 ? bytes : null, { status: response.statusCode, headers: received });
}
