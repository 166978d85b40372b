import { systemTenant } from "../events/names.js";
import { newId } from "../system/ids.js";
import type { Store } from "./stores/store.js";

/** What is filling a store. While its mark is there, no node serves from that store. */
export type Transfer = "copy" | "restore";

export interface Mark {
  readonly id: string;
  readonly transfer: Transfer;
}

export async function unfinishedIn(store: Store): Promise<Mark | undefined> {
  for await (const id of store.list(systemTenant, "keyrings")) {
    const [, transfer] = /^(copy|restore)_/.exec(id) ?? [];
    if (transfer !== undefined) return { id, transfer: transfer as Transfer };
  }
  return undefined;
}

export async function markUnfinished(store: Store, transfer: Transfer): Promise<Mark> {
  const id = newId(transfer);
  await store.put(systemTenant, "keyrings", { id, bytes: Buffer.from(transfer) });
  return { id, transfer };
}

export function markFinished(store: Store, { id }: Mark): Promise<void> {
  return store.erase(systemTenant, "keyrings", id);
}

export function unfinished(store: Store, { transfer }: Mark): Error {
  return new Error(`${store.description} is incomplete; run the same \`txco ledger ${transfer}\` again to finish it`);
}
