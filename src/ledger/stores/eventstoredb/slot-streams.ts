import { binaryEvent } from "@eventstore/db-client";
import type { StoredSlot } from "../store.js";
import { bytesOf, type Streams } from "./streams.js";

/** Each slot is a stream that keeps only its last event. An index stream names them. */
export class SlotStreams {
  readonly #streams: Streams;

  constructor(streams: Streams) {
    this.#streams = streams;
  }

  async read(tenant: string, name: string): Promise<StoredSlot | undefined> {
    const stream = this.#streams.name("slots", tenant, name);
    const [last] = await this.#streams.read(stream, { fromRevision: "end", direction: "backwards", maxCount: 1 });
    return last && { version: Number(last.revision) + 1, bytes: bytesOf(last) };
  }

  async names(tenant: string): Promise<string[]> {
    const names = new Set<string>();
    for await (const entry of this.#streams.readAll(this.#streams.name("slots", tenant))) {
      names.add(bytesOf(entry).toString());
    }
    return [...names];
  }

  async write(tenant: string, name: string, { version, bytes }: StoredSlot): Promise<boolean> {
    const stream = this.#streams.name("slots", tenant, name);
    if (version === 1) {
      const entry = binaryEvent({ type: "SlotIndexed", data: Buffer.from(name) });
      await this.#streams.append(this.#streams.name("slots", tenant), "any", [entry]);
      await this.#streams.protect(stream, { maxCount: 1 });
    }
    const expected = version === 1 ? "no_stream" : BigInt(version - 2);
    return this.#streams.append(stream, expected, [binaryEvent({ type: "SlotWritten", data: bytes })]);
  }
}
