import { PackedRecords, segmentEvents, segmentOf } from "./segments.js";
import type { Sql } from "./sql.js";

const wordsPerDigest = 4;
const scratch = Buffer.alloc(wordsPerDigest * 4);

function digestOf(leaf: string): number[] {
  scratch.write(leaf, "hex");
  return [scratch.readUInt32BE(0), scratch.readUInt32BE(4), scratch.readUInt32BE(8), scratch.readUInt32BE(12)];
}

/** The first 128 bits of each verified event's leaf hash. They let a body be read from the store again, and trusted. */
export class Digests {
  readonly #records: PackedRecords;
  #read: { readonly segment: number; readonly words: Uint32Array } | undefined;

  constructor(sql: Sql) {
    this.#records = new PackedRecords(sql, "digests");
  }

  add(position: number, leaf: string): void {
    this.#records.add(position, digestOf(leaf));
  }

  flush(): void {
    this.#records.flush();
    this.#read = undefined;
  }

  matches(position: number, leaf: string): boolean {
    const segment = segmentOf(position);
    if (this.#read?.segment !== segment) this.#read = { segment, words: this.#records.read(segment) };
    const { words } = this.#read;
    const start = (position % segmentEvents) * wordsPerDigest;
    return digestOf(leaf).every((word, index) => word === words[start + index]);
  }
}
