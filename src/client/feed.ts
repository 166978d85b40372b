import { createInterface } from "node:readline";
import type { FeedItem, FeedName, FeedParams } from "../features/agents/feeds.js";
import type { TxcoClient } from "./client.js";
import { ApiError } from "./transport.js";

export type { FeedItem };

/** A chassis writes a line at least every 10 seconds, so this much silence is a dead connection. */
const silenceMsMax = 30_000;

/** Yields a feed's items as they come. It ends when the chassis ends the feed, and throws if the connection breaks. */
export async function* followFeed<Name extends FeedName>(
  client: TxcoClient,
  name: Name,
  params: FeedParams<Name>,
  signal?: AbortSignal,
): AsyncGenerator<FeedItem<Name>> {
  const response = await client.stream(`/feeds/${name}`, { body: JSON.stringify(params), signal });
  response.setTimeout(silenceMsMax, () => response.destroy(new Error("it fell silent")));
  try {
    for await (const line of createInterface({ input: response })) yield JSON.parse(line);
  } catch (error) {
    throw new ApiError("unreachable", `the connection to the chassis broke (${(error as Error).message})`, 0);
  } finally {
    response.destroy();
  }
}
