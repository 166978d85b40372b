import { resolve } from "node:path";
import type { Database, Transaction } from "better-sqlite3";
import { readBytesMax } from "../limits.js";
import { pagedIds } from "../paging.js";
import {
  type Blob,
  type BlobKind,
  type Commit,
  type Store,
  type StoredEvent,
  type StoredSlot,
  StoreError,
} from "../store.js";
import { connect, isBusy } from "./connect.js";
import { FileGuard } from "./file-guard.js";
import { SlotTable } from "./slot-table.js";
import { prepareStatements, type Statements } from "./statements.js";

const watchIntervalMs = 50;
/** Most files have one writer, so until another has been seen, looking for it need not keep an idle node busy. */
const loneWatchIntervalMs = 250;

export async function openSqliteStore(file: string, readOnly: boolean): Promise<SqliteStore> {
  const path = resolve(file);
  let db: Database | undefined;
  try {
    db = await connect(path, readOnly);
    return new SqliteStore(db);
  } catch (error) {
    db?.close();
    if (error instanceof StoreError) throw error;
    const message = `Cannot open sqlite:${path}: ${(error as Error).message}. Check the path and its permissions.`;
    throw new StoreError("rejected", message, { cause: error });
  }
}

export type Append = readonly [tenant: string, commit: Commit];
type Appended = Awaited<ReturnType<Store["append"]>>;

/** Each call holds its thread until the disk has answered. A serving node uses it through `ThreadedStore`. */
export class SqliteStore implements Store {
  readonly description: string;
  readonly #db: Database;
  readonly #sql: Statements;
  readonly #slots: SlotTable;
  readonly #guard: FileGuard;
  readonly #commit: Transaction<(appends: readonly Append[]) => Appended[]>;
  readonly #watches = new Set<() => void>();

  constructor(db: Database) {
    this.description = `sqlite:${db.name}`;
    this.#db = db;
    this.#sql = prepareStatements(db);
    this.#slots = new SlotTable(db);
    this.#guard = new FileGuard(db);
    this.#commit = db.transaction((appends: readonly Append[]) => appends.map((each) => this.#insert(...each)));
  }

  async append(tenant: string, commit: Commit): Promise<Appended> {
    return this.appendAll([[tenant, commit]])[0] as Appended;
  }

  /** The commits of several tenants, with one wait for the disk. Each can conflict alone, but a failure is of all. */
  appendAll(appends: readonly Append[]): Appended[] {
    const outcomes = this.#write((): Appended[] => this.#commit.immediate(appends));
    for (const [index, [tenant, { position, events, commitTag }]] of appends.entries()) {
      if (outcomes[index] === "appended" && events.length > 0)
        this.#guard.remember(tenant, position + events.length - 1, commitTag);
    }
    return outcomes;
  }

  async read(tenant: string, from: number, limit: number): Promise<StoredEvent[]> {
    return this.#use((): StoredEvent[] => {
      const events: StoredEvent[] = [];
      let bytes = 0;
      for (const [position, body, commitTag] of this.#sql.read.iterate(tenant, from, limit)) {
        events.push({ position, body, commitTag: commitTag ?? undefined });
        bytes += body.length;
        if (bytes >= readBytesMax) break;
      }
      return events;
    });
  }

  async head(tenant: string): Promise<number> {
    return this.#use((): number => this.#sql.head.get(tenant) ?? 0);
  }

  async probe(bytes: number): Promise<void> {
    // The pages are written although the row is gone again, and later commits use them.
    const addAndRemove = (): unknown => [this.#sql.addProbe.run(bytes), this.#sql.removeProbe.run()];
    this.#write((): unknown => this.#db.transaction(addAndRemove).immediate());
  }

  async put(tenant: string, kind: BlobKind, blob: Blob): Promise<boolean> {
    return this.#write((): boolean => this.#sql.put.run(tenant, kind, blob.id, blob.bytes).changes === 1);
  }

  async get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined> {
    return this.#use((): Buffer | undefined => this.#sql.get.get(tenant, kind, id));
  }

  list(tenant: string, kind: BlobKind): AsyncIterable<string> {
    return pagedIds((after: string, limit: number) => this.listPage(tenant, kind, after, limit));
  }

  async listPage(tenant: string, kind: BlobKind, after: string, limit: number): Promise<string[]> {
    return this.#use((): string[] => this.#sql.list.all(tenant, kind, after, limit));
  }

  async erase(tenant: string, kind: BlobKind, ...ids: string[]): Promise<void> {
    this.#write((): void => {
      const eraseAll = (): unknown => ids.map((id): unknown => this.#sql.erase.run(tenant, kind, id));
      this.#db.transaction(eraseAll).immediate();
      // The old bytes stay in the WAL and the main file until the one is emptied into the other.
      if (this.#db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0) {
        throw new StoreError("unknown", `Another process is reading ${this.description}, so erasure must be retried.`);
      }
    });
  }

  async readSlot(tenant: string, name: string): Promise<StoredSlot | undefined> {
    return this.#use((): StoredSlot | undefined => this.#slots.read(tenant, name));
  }

  async writeSlot(tenant: string, name: string, slot: StoredSlot): Promise<boolean> {
    return this.#write((): boolean => this.#slots.write(tenant, name, slot));
  }

  async listSlots(tenant: string): Promise<string[]> {
    return this.#use((): string[] => this.#slots.names(tenant));
  }

  watch(_tenant: string, changed: () => void): () => void {
    let seen = this.#dataVersion();
    let timer: NodeJS.Timeout;
    const stop = (): void => {
      clearInterval(timer);
      this.#watches.delete(stop);
    };
    const look = (): void => {
      const version = this.#dataVersion();
      if (version === seen) return;
      seen = version;
      clearInterval(timer);
      timer = setInterval(look, watchIntervalMs).unref();
      changed();
    };
    timer = setInterval(look, loneWatchIntervalMs).unref();
    this.#watches.add(stop);
    return stop;
  }

  async close(): Promise<void> {
    for (const stop of this.#watches) stop();
    this.#db.close();
  }

  #insert(tenant: string, { position, events, commitTag, sealed }: Commit): Appended {
    if (this.#sql.head.get(tenant) !== position) return "conflict";
    for (const blob of sealed) this.#sql.put.run(tenant, "sealed", blob.id, blob.bytes);
    for (const [index, event] of events.entries()) {
      this.#sql.append.run(
        tenant,
        position + index,
        event.body,
        index === events.length - 1 ? commitTag : (event.commitTag ?? null),
      );
    }
    return "appended";
  }

  /** It changes whenever another connection commits. A failure counts as a change, so the watcher's read reports it. */
  #dataVersion(): number | undefined {
    try {
      return this.#sql.dataVersion.get();
    } catch {
      return undefined;
    }
  }

  #write<Result>(work: () => Result): Result {
    return this.#use((): Result => {
      try {
        const result = work();
        this.#guard.after();
        return result;
      } catch (error) {
        throw this.#failure(wroteNothing(error) ? "rejected" : "unknown", error);
      }
    });
  }

  #use<Result>(work: () => Result): Result {
    try {
      this.#guard.before();
      return work();
    } catch (error) {
      throw this.#failure("rejected", error);
    }
  }

  #failure(outcome: StoreError["outcome"], cause: unknown): StoreError {
    if (cause instanceof StoreError) return cause;
    return new StoreError(outcome, `${this.description} failed: ${(cause as Error).message}`, { cause });
  }
}

/** After an I/O error, the commit's record may be in the WAL all the same, and come back at the next start. */
function wroteNothing(error: unknown): boolean {
  const { code = "" } = error as { code?: string };
  return isBusy(error) || !code.startsWith("SQLITE_") || /^SQLITE_(FULL|READONLY|CONSTRAINT|TOOBIG)/.test(code);
}
