import { LRUCache } from "lru-cache";
import { LedgerFault } from "../../errors.js";
import type { Streams } from "./streams.js";

const checkLifeMs = 5000;
const checksMax = 10_000;

/** Metadata can make the server hide a stream's older events, and then delete them, without any call failing. */
export class RetentionGuard {
  readonly #streams: Streams;
  readonly #checks = new LRUCache<string, Promise<void>>({ max: checksMax, ttl: checkLifeMs });

  constructor(streams: Streams) {
    this.#streams = streams;
  }

  /** Throws a LedgerFault, which stops this tenant and no other, if the stream loses events or is set to. */
  check(stream: string): Promise<void> {
    const recent = this.#checks.get(stream);
    if (recent !== undefined) return recent;
    const check = this.#inspect(stream);
    this.#checks.set(stream, check);
    check.catch((): unknown => this.#checks.delete(stream));
    return check;
  }

  async #inspect(stream: string): Promise<void> {
    // The first event tells when the metadata cannot: it was removed after a scavenge, or this user may not read it.
    const [{ maxCount, maxAge, truncateBefore }, [first]] = await Promise.all([
      this.#streams.metadata(stream),
      this.#streams.read(stream, { fromRevision: "start", maxCount: 1 }),
    ]);
    const rule = maxCount ? "$maxCount" : maxAge ? "$maxAge" : truncateBefore ? "$tb" : undefined;
    if (rule !== undefined) {
      throw new LedgerFault(
        0,
        `the stream ${stream} has ${rule} in its metadata, which deletes history; remove it before a scavenge runs`,
      );
    }
    if (first !== undefined && first.revision > 0n) {
      throw new LedgerFault(
        0,
        `the stream ${stream} has lost its events before ${first.revision}; remove $maxCount, $maxAge and $tb from ` +
          "its metadata, or restore a backup to a new store if they were scavenged",
      );
    }
  }
}
