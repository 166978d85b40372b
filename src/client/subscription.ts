import { createInterface } from "node:readline";
import type { SubscriptionItem, SubscriptionName, SubscriptionParams } from "../features/agents/subscriptions.js";
import type { TxcoClient } from "./client.js";
import { ApiError } from "./transport.js";

export type { SubscriptionItem };

/** A chassis writes a line at least every 10 seconds, so this much silence is a dead connection. */
const silenceMsMax = 30_000;

/** Yields a subscription's items as they come. It ends when the chassis ends the subscription, and throws if the connection breaks. */
export async function* subscribe<Name extends SubscriptionName>(
  client: TxcoClient,
  name: Name,
  params: SubscriptionParams<Name>,
  signal?: AbortSignal,
): AsyncGenerator<SubscriptionItem<Name>> {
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
