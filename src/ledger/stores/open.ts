import { type Store, StoreError } from "./store.js";

/** Opens the store that a URL names, loading only that store's driver. */
export async function openStore(url: string, options: { readOnly?: boolean } = {}): Promise<Store> {
  if (url.startsWith("sqlite:")) {
    const { openSqliteStore } = await import("./sqlite/sqlite-store.js");
    return openSqliteStore(url.slice("sqlite:".length), options.readOnly ?? false);
  }
  throw new StoreError("rejected", "The store's URL must be sqlite:FILE.");
}
