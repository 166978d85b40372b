import type { Dispatcher } from "undici";
import { userAgent } from "../system/version.js";

export class AnswerTooLarge extends Error {}

/** It follows no redirect, asks for no compression and undoes none, so the limit on bytes is a limit on memory. */
export async function boundedRequest(
  dispatcher: Dispatcher,
  request: Request,
  bytesMax: number,
  signal: AbortSignal,
): Promise<Response> {
  const { origin, pathname, search } = new URL(request.url);
  const sent = dispatcher.request({
    origin,
    path: pathname + search,
    method: request.method,
    headers: { ...Object.fromEntries(request.headers), "user-agent": userAgent },
    body: request.body && Buffer.from(await request.arrayBuffer()),
    signal,
  });
  // The client notices its signal only once it is connected.
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", reject));
  const answer = await Promise.race([sent, aborted]);

  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of answer.body) {
    length += chunk.length;
    if (length > bytesMax) throw new AnswerTooLarge(`${origin} sent over ${bytesMax} bytes`);
    chunks.push(chunk);
  }
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(length === 0 ? null : Buffer.concat(chunks), { status: answer.statusCode, headers });
}
