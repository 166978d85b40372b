import type { StoreError } from "../store.js";
import type { SqliteStore } from "./sqlite-store.js";

export type Method = Exclude<keyof SqliteStore, "description" | "appendAll" | "list" | "watch">;

export type Call<Methods extends Method = Method> = {
  [Name in Methods]: { readonly id: number; readonly method: Name; readonly params: Parameters<SqliteStore[Name]> };
}[Methods];

export interface Reply {
  readonly id: number;
  readonly answer?: unknown;
  readonly failure?: Pick<StoreError, "outcome" | "message">;
}

/** The reply with this id says whether the store opened, and answers its description. */
export const openingId = 0;

/** What the thread sends: the replies to some calls, or a hint that another process has written. */
export type News = readonly Reply[] | "changed";
