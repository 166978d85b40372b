import { realpathSync, type Stats, statSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { StoreError } from "../store.js";

/**
 * SQLite goes on committing to a file that was deleted or replaced, and those commits are lost at the next start.
 * This notices, and from then on refuses every call.
 */
export class FileGuard {
  readonly #db: Database;
  readonly #file: string;
  readonly #identity: unknown;
  readonly #seen = new Map<string, Stats>();
  #witness: { tenant: string; position: number; commitTag: string } | undefined;
  /** Stays set while the check itself fails, as it does on a damaged file. */
  #doubted = false;
  #lost: string | undefined;

  constructor(db: Database) {
    this.#db = db;
    this.#identity = this.#readIdentity();
    this.#file = realpathSync(db.name);
    // A copy of a ledger that is only read may be in another journal mode, with no files beside it.
    const suffixes = db.pragma("journal_mode", { simple: true }) === "wal" ? ["", "-wal", "-shm"] : [""];
    for (const suffix of suffixes) this.#seen.set(this.#file + suffix, statSync(this.#file + suffix));
  }

  /** Call before using the database. */
  before(): void {
    if (this.#look("rejected")) this.#doubted = true;
    if (!this.#doubted) return;
    if (!this.#holdsWhatWasWritten()) {
      this.#lost = `${this.#file} or its WAL was overwritten`;
      this.#refuse("rejected");
    }
    this.#doubted = false;
  }

  /** Call after a write, before reporting that it is durable. */
  after(): void {
    this.#look("unknown");
  }

  /** Names a committed event, which must still be there whenever something else has written to the files. */
  remember(tenant: string, position: number, commitTag: string): void {
    this.#witness = { tenant, position, commitTag };
  }

  /** Whether the files were written since the last look. */
  #look(outcome: StoreError["outcome"]): boolean {
    let written = false;
    for (const [path, seen] of this.#seen) {
      const now = statSync(path, { throwIfNoEntry: false });
      if (now === undefined) this.#lost ??= `${path} was deleted`;
      else if (now.ino !== seen.ino || now.dev !== seen.dev) this.#lost ??= `${path} was replaced`;
      else if (path === this.#file && now.size < seen.size) this.#lost ??= `${path} was overwritten`;
      else {
        written ||= now.size !== seen.size || now.mtimeMs !== seen.mtimeMs;
        this.#seen.set(path, now);
      }
    }
    if (this.#lost !== undefined) this.#refuse(outcome);
    return written;
  }

  /** Tells another SQLite process, which is welcome, from a file copied over this one. */
  #holdsWhatWasWritten(): boolean {
    // Cached pages would hide what the disk now holds.
    this.#db.pragma("shrink_memory");
    if (this.#readIdentity() !== this.#identity) return false;
    if (this.#witness === undefined) return true;
    const find = this.#db.prepare(
      "SELECT 1 FROM events WHERE tenant = :tenant AND position = :position AND seal = :commitTag",
    );
    return find.get(this.#witness) !== undefined;
  }

  #readIdentity(): unknown {
    return this.#db.prepare("SELECT id FROM identity").pluck().get();
  }

  #refuse(outcome: StoreError["outcome"]): never {
    throw new StoreError(
      outcome,
      `${this.#lost} while in use. Stop the server, put the ledger back, and start it again.`,
    );
  }
}
