import { setTimeout as sleep } from "node:timers/promises";
import type { RecordedEvent, ResolvedEvent } from "@eventstore/db-client";
import { reconnectMs } from "../limits.js";
import { ignore } from "./session.js";
import type { Streams } from "./streams.js";

/** Called with each new event, and with none when events may have been missed. */
type Notice = (event?: RecordedEvent) => void;

/** Subscribes to a stream's end until `stopped`, and again after every error or close. */
export async function follow(streams: Streams, stream: string, notice: Notice, stopped: AbortSignal): Promise<void> {
  while (!stopped.aborted) {
    // Reads and writes report an outage; a hint only has to come back after it.
    await subscribe(streams, stream, notice, stopped).catch(ignore);
    await sleep(reconnectMs, undefined, { ref: false });
  }
}

async function subscribe(streams: Streams, stream: string, notice: Notice, stopped: AbortSignal): Promise<void> {
  const { session } = streams;
  const subscription = session.subscribeToStream(stream, { ...streams.callOptions, fromRevision: "end" });
  let leave = ignore;
  try {
    await new Promise<void>((resolve, reject): void => {
      leave = (): void => resolve();
      stopped.addEventListener("abort", leave);
      session.ended.addEventListener("abort", leave);
      subscription.on("error", reject).on("end", leave);
      subscription.on("confirmation", (): void => notice());
      subscription.on("data", ({ event }: ResolvedEvent): void => notice(event));
    });
  } catch (error) {
    streams.recover(session, error);
  } finally {
    stopped.removeEventListener("abort", leave);
    session.ended.removeEventListener("abort", leave);
    subscription.unsubscribe().catch(ignore);
  }
}
