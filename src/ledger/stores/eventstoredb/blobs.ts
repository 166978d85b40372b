import { randomUUID } from "node:crypto";
import { binaryEvent, type EventData } from "@eventstore/db-client";
import * as z from "zod";
import { chunksOf } from "../../../system/chunks.js";
import { listPageIds } from "../limits.js";
import type { Blob, BlobKind } from "../store.js";
import { bytesOf, type Streams, TombstoneError } from "./streams.js";

/** A server takes at most 1 MiB in one append. */
const partBytesMax = 768 * 1024;
const callsAtOnceMax = 8;

const partSchema = z.object({ write: z.string(), parts: z.number() });

interface Value {
  readonly write: string;
  readonly parts: Buffer[];
}

/**
 * Each value has a stream of its own, so that a tombstone erases it. A large value takes several appends, which may
 * be cut short or mixed with another writer's: the stream's value is the first write whose parts are all there.
 * The server cannot list streams, so each kind of blob also has an index stream that names its ids.
 */
export class Blobs {
  readonly #streams: Streams;

  constructor(streams: Streams) {
    this.#streams = streams;
  }

  /** For each blob, whether this call wrote it. */
  async put(tenant: string, kind: BlobKind, blobs: readonly Blob[]): Promise<boolean[]> {
    const written: boolean[] = [];
    for (const page of chunksOf(blobs, listPageIds)) {
      // The index goes first, so that no value exists that a listing would miss.
      const entries = page.map(({ id }): EventData => binaryEvent({ type: "ValueIndexed", data: Buffer.from(id) }));
      await this.#streams.append(this.#streams.name(kind, tenant), "any", entries);
      for (const group of chunksOf(page, callsAtOnceMax)) {
        const puts = group.map(
          ({ id, bytes }): Promise<boolean> => this.#write(this.#streams.name(kind, tenant, id), bytes),
        );
        written.push(...(await Promise.all(puts.map((put): Promise<boolean> => unlessErased(put, false)))));
      }
    }
    return written;
  }

  async get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined> {
    const value = await unlessErased(this.#find(this.#streams.name(kind, tenant, id)), undefined);
    return value && Buffer.concat(value.parts);
  }

  async *list(tenant: string, kind: BlobKind): AsyncIterable<string> {
    const indexed = new Set<string>();
    for await (const entry of this.#streams.readAll(this.#streams.name(kind, tenant)))
      indexed.add(bytesOf(entry).toString());
    for (const ids of chunksOf([...indexed], callsAtOnceMax)) {
      const values = await Promise.all(ids.map((id): Promise<Buffer | undefined> => this.get(tenant, kind, id)));
      yield* ids.filter((_id, index): boolean => values[index] !== undefined);
    }
  }

  async erase(tenant: string, kind: BlobKind, ids: readonly string[]): Promise<void> {
    const eraseOne = (id: string): Promise<void> =>
      unlessErased(this.#streams.tombstone(this.#streams.name(kind, tenant, id)), undefined);
    for (const group of chunksOf(ids, callsAtOnceMax)) await Promise.all(group.map(eraseOne));
  }

  async #write(stream: string, bytes: Buffer): Promise<boolean> {
    const metadata = { write: randomUUID(), parts: Math.max(1, Math.ceil(bytes.length / partBytesMax)) };
    const part = (index: number): EventData[] => [
      binaryEvent({
        type: "ValuePart",
        data: bytes.subarray(index * partBytesMax, (index + 1) * partBytesMax),
        metadata,
      }),
    ];
    const first = await this.#streams.append(stream, "no_stream", part(0));
    if (first && metadata.parts === 1) return true;
    if (!first && (await this.#find(stream)) !== undefined) return false;
    for (let index = first ? 1 : 0; index < metadata.parts; index++)
      await this.#streams.append(stream, "any", part(index));
    return (await this.#find(stream))?.write === metadata.write;
  }

  async #find(stream: string): Promise<Value | undefined> {
    const writes = new Map<string, Buffer[]>();
    for await (const event of this.#streams.readAll(stream)) {
      const part = partSchema.safeParse(event.metadata).data;
      if (part === undefined) continue;
      const parts = [...(writes.get(part.write) ?? []), bytesOf(event)];
      if (parts.length === part.parts) return { write: part.write, parts };
      writes.set(part.write, parts);
    }
    return undefined;
  }
}

async function unlessErased<Result>(work: Promise<Result>, ifErased: Result): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof TombstoneError) return ifErased;
    throw error;
  }
}
