import { setTimeout as sleep } from "node:timers/promises";
import {
  AccessDeniedError,
  type AppendExpectedRevision,
  type BaseOptions,
  type EventData,
  MaxAppendSizeExceededError,
  NotLeaderError,
  type ReadStreamOptions,
  type RecordedEvent,
  StreamDeletedError,
  type StreamMetadata,
  StreamNotFoundError,
  WrongExpectedVersionError,
} from "@eventstore/db-client";
import { callMsMax, listPageIds, readBytesMax } from "../limits.js";
import { bounded, ignore, remoteFailure } from "../remote.js";
import { StoreError } from "../store.js";
import { Session } from "./session.js";
import type { Settings } from "./settings.js";

/**
 * A server allows 100 calls at once on a connection, and gRPC holds the rest back without a word. The margin is for
 * calls that have been cancelled and are not gone yet.
 */
export const streamsPerConnectionMax = 80;
const redirectsMax = 2;
const redirectWaitMs = 20;
const refusals = [AccessDeniedError, MaxAppendSizeExceededError, NotLeaderError, StreamDeletedError];

export class TombstoneError extends StoreError {}

export type Range = Required<Pick<ReadStreamOptions, "fromRevision" | "maxCount">> &
  Pick<ReadStreamOptions, "direction">;

/** The client's calls, each sent to the leader, bounded in time, and failing only with a StoreError. */
export class Streams {
  readonly #settings: Settings;
  readonly #readOnly: boolean;
  #session: Session | undefined;
  #closed = false;
  #calls = 0;
  readonly #waiting: (() => void)[] = [];

  constructor(settings: Settings, readOnly: boolean) {
    this.#settings = settings;
    this.#readOnly = readOnly;
  }

  /** Credentials on the call itself select the plain Append, in place of the client's faulty batchAppend. */
  get callOptions(): BaseOptions {
    return { credentials: this.#settings.credentials, requiresLeader: true, deadline: callMsMax };
  }

  get session(): Session {
    if (this.#closed) throw new StoreError("rejected", `${this.#settings.description} is closed.`);
    this.#session ??= new Session(this.#settings);
    return this.#session;
  }

  name(kind: string, ...keys: string[]): string {
    return `${this.#settings.options.streamPrefix}.${kind}-${keys.map(encodeURIComponent).join("/")}`;
  }

  /** It is false when the stream is not at the expected revision. */
  append(stream: string, expectedRevision: AppendExpectedRevision, events: EventData[]): Promise<boolean> {
    return this.#write(async (session: Session): Promise<boolean> => {
      try {
        await session.appendToStream(stream, events, { ...this.callOptions, expectedRevision });
        return true;
      } catch (error) {
        if (error instanceof WrongExpectedVersionError) return false;
        throw error;
      }
    });
  }

  /** Lets only administrators delete or truncate a stream, unless they have already given it rules of their own. */
  protect(stream: string, retention: StreamMetadata = {}): Promise<void> {
    const acl = { deleteRoles: ["$admins"], metaWriteRoles: ["$admins"] };
    return this.#write(async (session: Session): Promise<void> => {
      try {
        await session.setStreamMetadata(
          stream,
          { ...retention, acl },
          { ...this.callOptions, expectedRevision: "no_stream" },
        );
      } catch (error) {
        if (!(error instanceof WrongExpectedVersionError || error instanceof AccessDeniedError)) throw error;
      }
    });
  }

  /** It is empty when this user may not read it. */
  metadata(stream: string): Promise<StreamMetadata> {
    return this.#call("rejected", async (session: Session): Promise<StreamMetadata> => {
      try {
        return (await session.getStreamMetadata(stream, this.callOptions)).metadata ?? {};
      } catch (error) {
        if (error instanceof AccessDeniedError) return {};
        throw error;
      }
    });
  }

  async tombstone(stream: string): Promise<void> {
    await this.#write((session: Session): Promise<unknown> => session.tombstoneStream(stream, this.callOptions));
  }

  /** One page of a stream, which is empty when the stream does not exist. */
  async read(stream: string, range: Range): Promise<RecordedEvent[]> {
    let cancel = ignore;
    try {
      return await this.#call("rejected", (session: Session): Promise<RecordedEvent[]> => {
        const reading = session.readStream(stream, { ...this.callOptions, ...range });
        reading.on("error", ignore);
        cancel = (): void => void reading.cancel().catch(ignore);
        return collect(reading);
      });
    } finally {
      cancel();
    }
  }

  async *readAll(stream: string): AsyncIterable<RecordedEvent> {
    for (let fromRevision = 0n; ; ) {
      const page = await this.read(stream, { fromRevision, maxCount: listPageIds });
      const last = page.at(-1);
      if (last === undefined) return;
      yield* page;
      fromRevision = last.revision + 1n;
    }
  }

  /** Unless the server itself refused, the next call starts again from the URL's hosts, on a new connection. */
  recover(session: Session, error: unknown): void {
    if (isRefusal(error)) return;
    if (this.#session === session) this.#session = undefined;
    session.end();
  }

  close(): void {
    this.#closed = true;
    this.#session?.end();
  }

  async #write<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    if (this.#readOnly) throw new StoreError("rejected", `${this.#settings.description} was opened read-only.`);
    return this.#call("unknown", work);
  }

  async #call<Result>(ifLost: StoreError["outcome"], work: (session: Session) => Promise<Result>): Promise<Result> {
    const { session } = this;
    const { description } = this.#settings;
    // A call's time starts with its turn. If one ahead of it finds the server gone, it fails at once.
    if (this.#calls++ >= streamsPerConnectionMax) await new Promise<void>((turn): unknown => this.#waiting.push(turn));
    try {
      if (session.ended.aborted) throw new StoreError("rejected", `${description} failed: the connection was lost`);
      return await bounded(followLeader(session, work));
    } catch (error) {
      if (error instanceof StreamDeletedError) {
        throw new TombstoneError("rejected", `${description} failed: the stream ${error.streamName} was deleted`);
      }
      this.recover(session, error);
      throw remoteFailure(isRefusal(error) ? "rejected" : ifLost, description, error);
    } finally {
      this.#calls--;
      this.#waiting.shift()?.();
    }
  }
}

/** After these errors, and no others, it is certain that nothing was written. */
function isRefusal(error: unknown): boolean {
  return refusals.some((refusal): boolean => error instanceof refusal);
}

/** A follower's refusal moves the client to the leader, but the client does not send the call again. */
async function followLeader<Result>(session: Session, work: (session: Session) => Promise<Result>): Promise<Result> {
  for (let redirects = 0; ; redirects++) {
    try {
      return await work(session);
    } catch (error) {
      if (!(error instanceof NotLeaderError) || redirects === redirectsMax) throw error;
      await sleep(redirectWaitMs);
      if (session.ended.aborted) throw error;
    }
  }
}

async function collect(reading: AsyncIterable<{ event?: RecordedEvent }>): Promise<RecordedEvent[]> {
  const events: RecordedEvent[] = [];
  let bytes = 0;
  try {
    for await (const { event } of reading) {
      if (event === undefined) continue;
      events.push(event);
      bytes += bytesOf(event).length;
      if (bytes >= readBytesMax) break;
    }
  } catch (error) {
    if (!(error instanceof StreamNotFoundError)) throw error;
  }
  return events;
}

/** Only another program writes JSON events here. Their text is passed on, for the ledger to refuse by position. */
export function bytesOf({ data }: RecordedEvent): Buffer {
  if (data instanceof Uint8Array) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return Buffer.from(JSON.stringify(data));
}
