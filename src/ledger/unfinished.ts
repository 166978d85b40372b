import { systemTenant } from "../events/names.js";
import { newId } from "../system/ids.js";
import { keyringEntries } from "./keyring.js";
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

/** Marks a store, or answers the mark that an earlier attempt left. With `advice`, the store must be unused. */
export async function markUnfinished(store: Store, transfer: Transfer, advice?: string): Promise<Mark> {
  const earlier = await unfinishedIn(store);
  if (earlier?.transfer === transfer) return earlier;
  if (earlier !== undefined) throw unfinished(store, earlier);
  if (
    advice !== undefined &&
    (await keyringEntries(store, systemTenant)).length + (await store.head(systemTenant)) > 0
  ) {
    throw new Error(`${store.description} holds ledgers already; ${advice}`);
  }
  const id = newId(transfer);
  await store.put(systemTenant, "keyrings", { id, bytes: Buffer.from(transfer) });
  return { id, transfer };
}

export function markFinished(store: Store, { id }: Mark): Promise<void> {
  return store.erase(systemTenant, "keyrings", id);
}

function unfinished(store: Store, { transfer }: Mark): Error {
  return new Error(`${store.description} is incomplete; run the same \`txco ledger ${transfer}\` again to finish it`);
}

export async function assertFinished(store: Store): Promise<void> {
  const mark = await unfinishedIn(store);
  if (mark !== undefined) throw unfinished(store, mark);
}
