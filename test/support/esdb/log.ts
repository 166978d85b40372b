import { randomUUID } from "node:crypto";

export interface Entry {
  readonly id: string;
  readonly type: string;
  readonly contentType: string;
  readonly data: Uint8Array;
  readonly metadata: Uint8Array;
}

export type Expected = "any" | "no_stream" | number;

/** What a cluster has committed. Like the real server, it knows a retry by its event ids and never compares bytes. */
export class Log {
  readonly streams = new Map<string, Entry[]>();
  readonly tombstones = new Set<string>();
  readonly #scavengedBefore = new Map<string, number>();

  entries(stream: string) {
    return this.streams.get(stream) ?? [];
  }

  append(stream: string, expected: Expected, entries: Entry[]): "written" | "repeated" | "wrong" {
    const stored = this.entries(stream);
    const position = expected === "any" ? stored.length : expected === "no_stream" ? 0 : expected + 1;
    if (position !== stored.length) {
      const repeated = entries.length > 0 && entries.every(({ id }, index) => stored[position + index]?.id === id);
      return repeated ? "repeated" : "wrong";
    }
    stored.push(...entries);
    if (stored.length > 0) this.streams.set(stream, stored);
    return "written";
  }

  /** Replaces a stream's metadata, as an administrator would. */
  setMetadata(stream: string, metadata: object) {
    const data = new TextEncoder().encode(JSON.stringify(metadata));
    const entry = { id: randomUUID(), type: "$metadata", contentType: "application/json", metadata: new Uint8Array() };
    this.append(`$$${stream}`, "any", [{ ...entry, data }]);
  }

  /** The first revision that a read shows, by `$maxCount` and `$tb`. Events never age here. */
  firstKept(stream: string) {
    const metadata = this.entries(`$$${stream}`).at(-1);
    const { $maxCount = Infinity, $tb = 0 } = metadata ? JSON.parse(Buffer.from(metadata.data).toString()) : {};
    return Math.max(this.entries(stream).length - $maxCount, $tb, this.#scavengedBefore.get(stream) ?? 0);
  }

  scavenge() {
    for (const stream of this.streams.keys()) this.#scavengedBefore.set(stream, this.firstKept(stream));
  }

  tombstone(stream: string) {
    this.streams.delete(stream);
    this.tombstones.add(stream);
  }

  copy() {
    const copy = new Log();
    for (const [stream, entries] of this.streams) copy.streams.set(stream, [...entries]);
    for (const stream of this.tombstones) copy.tombstones.add(stream);
    return copy;
  }
}
