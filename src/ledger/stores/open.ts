import { type Store, StoreError } from "./store.js";
import { parseServerUrl, sqliteFileOf } from "./url.js";

export interface OpenOptions {
  readonly readOnly?: boolean;
  /** For a thread that serves requests, and so must never wait for the disk. */
  readonly serving?: boolean;
}

/** Opens the store that a URL names, loading only that store's driver. */
export async function openStore(url: string, options: OpenOptions = {}): Promise<Store> {
  const text = url.trim();
  const readOnly = options.readOnly ?? false;
  const file = sqliteFileOf(text);
  if (file !== undefined && options.serving) {
    const { ThreadedStore } = await import("./sqlite/threaded-store.js");
    return ThreadedStore.open(file);
  }
  if (file !== undefined) {
    const { openSqliteStore } = await import("./sqlite/sqlite-store.js");
    return openSqliteStore(file, readOnly);
  }
  if (/^postgres(ql)?:\/\//i.test(text)) {
    const { openPostgresStore } = await import("./postgres/postgres-store.js");
    return openPostgresStore(parseServerUrl(text), readOnly);
  }
  if (/^(esdb|kurrentdb)(\+discover)?:\/\//i.test(text)) {
    const { openEventStoreDbStore } = await import("./eventstoredb/eventstoredb-store.js");
    return openEventStoreDbStore(parseServerUrl(text), readOnly);
  }
  throw new StoreError(
    "rejected",
    "The store's URL must start with sqlite:, postgres://, esdb://, esdb+discover:// or kurrentdb://. " +
      "For a file, write sqlite:FILE.",
  );
}
