import type { Worker } from "node:worker_threads";
import { startThread } from "../../../system/thread.js";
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
import { type Method, type News, openingId, type Reply } from "./messages.js";
import type { SqliteStore } from "./sqlite-store.js";

/** The thread keeps nothing from one call to the next. */
const youngMibMax = 4;

type Answer<Name extends Method> = Awaited<ReturnType<SqliteStore[Name]>>;

/**
 * A SQLite store in a thread of its own, so that a node reads and answers requests while the disk takes a commit.
 * Bytes come back from it as plain Uint8Arrays.
 */
export class ThreadedStore implements Store {
  description = "";
  readonly #thread: Worker;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  readonly #watchers = new Set<() => void>();
  #lastId = openingId;
  #ended = false;

  static async open(file: string): Promise<Store> {
    const store = new ThreadedStore(file);
    store.description = (await store.#replyTo(openingId)) as string;
    // Without its thread a node could never commit again, so a crash there ends the process, for its supervisor to restart.
    store.#thread.removeAllListeners("error");
    return store;
  }

  private constructor(file: string) {
    this.#thread = startThread("sqlite-thread.js", file, { maxYoungGenerationSizeMb: youngMibMax });
    let message = `the thread of sqlite:${file} has ended`;
    this.#thread.on("message", (news: News) => {
      if (news === "changed") for (const changed of this.#watchers) changed();
      else for (const reply of news) this.#settle(reply);
    });
    this.#thread.on("error", (error) => {
      message += `: ${error.message}`;
    });
    this.#thread.on("exit", () => {
      this.#ended = true;
      for (const id of this.#waiting.keys()) this.#settle({ id, failure: { outcome: "unknown", message } });
    });
  }

  append(tenant: string, commit: Commit): Promise<"appended" | "conflict"> {
    return this.#call("append", tenant, commit);
  }

  read(tenant: string, position: number, limit: number): Promise<StoredEvent[]> {
    return this.#call("read", tenant, position, limit);
  }

  head(tenant: string): Promise<number> {
    return this.#call("head", tenant);
  }

  probe(bytes: number): Promise<void> {
    return this.#call("probe", bytes);
  }

  put(tenant: string, kind: BlobKind, blob: Blob): Promise<boolean> {
    return this.#call("put", tenant, kind, blob);
  }

  async get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined> {
    const bytes = await this.#call("get", tenant, kind, id);
    return bytes && Buffer.from(bytes);
  }

  list(tenant: string, kind: BlobKind): AsyncIterable<string> {
    return pagedIds((after, limit) => this.#call("listPage", tenant, kind, after, limit));
  }

  erase(tenant: string, kind: BlobKind, ...ids: string[]): Promise<void> {
    return this.#call("erase", tenant, kind, ...ids);
  }

  async readSlot(tenant: string, name: string): Promise<StoredSlot | undefined> {
    const slot = await this.#call("readSlot", tenant, name);
    return slot && { version: slot.version, bytes: Buffer.from(slot.bytes) };
  }

  writeSlot(tenant: string, name: string, slot: StoredSlot): Promise<boolean> {
    return this.#call("writeSlot", tenant, name, slot);
  }

  listSlots(tenant: string): Promise<string[]> {
    return this.#call("listSlots", tenant);
  }

  watch(_tenant: string, changed: () => void): () => void {
    const watcher = (): void => changed();
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  async close(): Promise<void> {
    if (this.#ended) return;
    const closed = this.#call("close");
    this.#ended = true;
    this.#watchers.clear();
    await closed;
  }

  #call<Name extends Method>(method: Name, ...params: Parameters<SqliteStore[Name]>): Promise<Answer<Name>> {
    if (this.#ended) return Promise.reject(new StoreError("rejected", `${this.description} is closed`));
    const id = ++this.#lastId;
    this.#thread.postMessage({ id, method, params });
    return this.#replyTo(id) as Promise<Answer<Name>>;
  }

  /** The thread keeps the process alive only while a call waits for it. */
  #replyTo(id: number): Promise<unknown> {
    this.#thread.ref();
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ answer, failure }) =>
        failure === undefined ? resolve(answer) : reject(new StoreError(failure.outcome, failure.message)),
      );
    });
  }

  #settle(reply: Reply): void {
    this.#waiting.get(reply.id)?.(reply);
    this.#waiting.delete(reply.id);
    if (this.#waiting.size === 0) this.#thread.unref();
  }
}
