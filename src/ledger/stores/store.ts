/** One stored event. */
export interface StoredEvent {
  readonly position: number;
  /** The exact text that is hashed: one line of JSON. */
  readonly body: string;
  /** The commit tag, on the last event of a commit. It is kept outside the hashed bytes, as `seal`. */
  readonly commitTag: string | undefined;
}

export interface AppendedEvent {
  /** The `id` and `type` inside the body, for stores that keep them beside it. */
  readonly id: string;
  readonly type: string;
  /** One line of JSON. */
  readonly body: string;
  /** Ends an earlier commit, when a copy appends several at once. */
  readonly commitTag?: string | undefined;
}

/** Ciphertext kept beside a ledger, so that it can be erased. */
export interface Blob {
  readonly id: string;
  readonly bytes: Buffer;
}

export interface Commit {
  /** The position of the first event, which must equal the ledger's size. */
  readonly position: number;
  readonly events: readonly AppendedEvent[];
  readonly commitTag: string;
  /**
   * How the commit tag before `position` starts. A store that can lose commits in a failover answers "conflict" if it does
   * not, since another history may have grown to the same size.
   */
  readonly follows?: string | undefined;
  /** Sealed values that the events refer to. They are durable before, or with, the events. */
  readonly sealed: readonly Blob[];
}

/** Sealed values and keyrings are stored alike, each kind with ids of its own. */
export type BlobKind = "sealed" | "keyrings";

/** A small value that is rewritten in place. Its first version is 1. */
export interface StoredSlot {
  readonly version: number;
  readonly bytes: Buffer;
}

/** Something in a server's own set-up that is in a node's way. */
export interface Obstacle {
  /** It follows the store's description in a sentence. */
  readonly problem: string;
  readonly cure: string;
  readonly stopsCommits: boolean;
}

/**
 * Where ledgers are kept. A store is not trusted: it keeps bytes in order and the ledger checks them.
 * Every method answers within a bounded time, or throws a StoreError. A store that finds that it is losing one ledger's
 * history throws a LedgerFault.
 */
export interface Store {
  /** Names the store for logs and messages, with no password. */
  readonly description: string;

  /**
   * Appends all of the commit or none of it, durably. It answers "conflict" when the ledger's size is not
   * `commit.position`. Sending the same commit again writes nothing twice, and may give either answer.
   */
  append(tenant: string, commit: Commit): Promise<"appended" | "conflict">;
  /** Up to `limit` events from `position` on, in order. It may return fewer to bound memory, but never none if any exist. */
  read(tenant: string, position: number, limit: number): Promise<StoredEvent[]>;
  /** The position after the last event, never stale; 0 for an unknown tenant. */
  head(tenant: string): Promise<number>;

  /**
   * Throws unless a commit could be made durable now, with room for `bytes` more. It adds nothing that can be read.
   */
  probe(bytes: number): Promise<void>;
  /** For a store whose server has settings and rights of its own. It only reads. */
  obstacles?(): Promise<Obstacle[]>;

  /** Write-once: an id that is taken keeps its bytes, and the answer is false. */
  put(tenant: string, kind: BlobKind, blob: Blob): Promise<boolean>;
  get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined>;
  /** The ids that are not erased, in no particular order. */
  list(tenant: string, kind: BlobKind): AsyncIterable<string>;
  /** Removes the bytes for good. Erasing what is absent is no error. After a failure, some of them may be gone. */
  erase(tenant: string, kind: BlobKind, ...ids: string[]): Promise<void>;

  readSlot(tenant: string, name: string): Promise<StoredSlot | undefined>;
  /** Compare and set: it writes only over the version before `slot.version`, and otherwise answers false. */
  writeSlot(tenant: string, name: string, slot: StoredSlot): Promise<boolean>;
  /** The slots' names, in no particular order. One whose first write failed may be among them. */
  listSlots(tenant: string): Promise<string[]>;

  /** Calls back when another node may have appended. It is only a hint; the answer stops the calls. */
  watch(tenant: string, changed: () => void): () => void;
  close(): Promise<void>;
}

/** `rejected` means that nothing was written; after `unknown`, a write may or may not have happened. */
export class StoreError extends Error {
  readonly outcome: "rejected" | "unknown";

  constructor(outcome: StoreError["outcome"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "StoreError";
    this.outcome = outcome;
  }
}

/** A store that was opened to be read has never been set up. */
export class EmptyStoreError extends StoreError {
  constructor(name: string) {
    super("rejected", `${name} holds no ledger. Check the store's URL.`);
  }
}
