import { binaryEvent, type EventData, type RecordedEvent } from "@eventstore/db-client";
import { SharedCheck } from "../../../system/shared-check.js";
import { openFailure } from "../remote.js";
import type { Blob, BlobKind, Commit, Store, StoredEvent, StoredSlot } from "../store.js";
import type { ServerUrl } from "../url.js";
import { Blobs } from "./blobs.js";
import { RetentionGuard } from "./retention.js";
import { parseSettings, type Settings } from "./settings.js";
import { SlotStreams } from "./slot-streams.js";
import { bytesOf, Streams } from "./streams.js";
import { Subscriptions } from "./subscriptions.js";

/** The server writes and replicates even an append of no events. */
const proofIntervalMsMin = 5;

export async function openEventStoreDbStore(url: ServerUrl, readOnly: boolean): Promise<Store> {
  const store = new EventStoreDbStore(parseSettings(url), readOnly);
  try {
    await store.read("_system", 0, 1);
    return store;
  } catch (error) {
    await store.close();
    throw openFailure(error);
  }
}

class EventStoreDbStore implements Store {
  readonly description: string;
  readonly #streams: Streams;
  readonly #blobs: Blobs;
  readonly #slots: SlotStreams;
  readonly #subscriptions: Subscriptions;
  /** A deposed leader still answers reads for a while. It cannot commit, even an append of no events. */
  readonly #leaderProof: SharedCheck;
  /** A reader has none, so that what is left of a ledger can be examined and backed up. */
  readonly #retention: RetentionGuard | undefined;
  readonly #readOnly: boolean;
  /** By tenant, so that a store is not woken by its own commit. */
  readonly #lastTagSent = new Map<string, string>();

  constructor(settings: Settings, readOnly: boolean) {
    this.description = settings.description;
    this.#readOnly = readOnly;
    this.#streams = new Streams(settings, readOnly);
    this.#blobs = new Blobs(this.#streams);
    this.#slots = new SlotStreams(this.#streams);
    this.#subscriptions = new Subscriptions(settings);
    this.#leaderProof = new SharedCheck(
      proofIntervalMsMin,
      (): Promise<boolean> => this.#streams.append(this.#ledger("_system"), "any", []),
    );
    this.#retention = readOnly ? undefined : new RetentionGuard(this.#streams);
  }

  async append(tenant: string, { position, events, commitTag, sealed }: Commit): Promise<"appended" | "conflict"> {
    const stream = this.#ledger(tenant);
    await this.#retention?.check(stream);
    if (position === 0) await this.#streams.protect(stream);
    await this.#blobs.put(tenant, "sealed", sealed);
    // A JSON event would be parsed and written out again, and its hash would change.
    const records = events.map(({ id, type, body, commitTag: earlier }, index): EventData => {
      const ending = index === events.length - 1 ? commitTag : earlier;
      return binaryEvent({ id, type, data: Buffer.from(body), metadata: ending ? { seal: ending } : undefined });
    });
    this.#lastTagSent.set(tenant, commitTag);
    const expected = position === 0 ? "no_stream" : BigInt(position - 1);
    return (await this.#streams.append(stream, expected, records)) ? "appended" : "conflict";
  }

  async read(tenant: string, position: number, limit: number): Promise<StoredEvent[]> {
    if (limit === 0) return [];
    const page = await this.#streams.read(this.#ledger(tenant), { fromRevision: BigInt(position), maxCount: limit });
    return page.map(
      (event): StoredEvent => ({
        position: Number(event.revision),
        body: bytesOf(event).toString(),
        commitTag: commitTagOf(event),
      }),
    );
  }

  async head(tenant: string): Promise<number> {
    const stream = this.#ledger(tenant);
    if (!this.#readOnly) await this.#leaderProof.run();
    await this.#retention?.check(stream);
    const [last] = await this.#streams.read(stream, { fromRevision: "end", direction: "backwards", maxCount: 1 });
    return last === undefined ? 0 : Number(last.revision) + 1;
  }

  probe(): Promise<void> {
    return this.#leaderProof.run();
  }

  async put(tenant: string, kind: BlobKind, blob: Blob): Promise<boolean> {
    const [written = false] = await this.#blobs.put(tenant, kind, [blob]);
    return written;
  }

  get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined> {
    return this.#blobs.get(tenant, kind, id);
  }

  async *list(tenant: string, kind: BlobKind): AsyncIterable<string> {
    await this.#retention?.check(this.#streams.name(kind, tenant));
    yield* this.#blobs.list(tenant, kind);
  }

  erase(tenant: string, kind: BlobKind, ...ids: string[]): Promise<void> {
    return this.#blobs.erase(tenant, kind, ids);
  }

  readSlot(tenant: string, name: string): Promise<StoredSlot | undefined> {
    return this.#slots.read(tenant, name);
  }

  writeSlot(tenant: string, name: string, slot: StoredSlot): Promise<boolean> {
    return this.#slots.write(tenant, name, slot);
  }

  listSlots(tenant: string): Promise<string[]> {
    return this.#slots.names(tenant);
  }

  watch(tenant: string, changed: () => void): () => void {
    return this.#subscriptions.follow(this.#ledger(tenant), (event?: RecordedEvent): void => {
      const tag = event && commitTagOf(event);
      if (event === undefined || (tag !== undefined && tag !== this.#lastTagSent.get(tenant))) changed();
    });
  }

  async close(): Promise<void> {
    this.#subscriptions.close();
    this.#streams.close();
  }

  #ledger(tenant: string): string {
    return this.#streams.name("ledger", tenant);
  }
}

function commitTagOf({ metadata }: RecordedEvent): string | undefined {
  const commitTag = (metadata as { seal?: unknown } | null | undefined)?.seal;
  return typeof commitTag === "string" ? commitTag : undefined;
}
