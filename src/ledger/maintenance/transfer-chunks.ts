import * as z from "zod";
import { parseEvent } from "../../events/index.js";
import { commitBytesMax } from "../batch.js";
import { holdsHead } from "../history.js";
import type { MerkleTree } from "../merkle.js";
import type { AppendedEvent, Blob, Store, StoredEvent } from "../stores/store.js";
import { putSlots, slotsOf } from "./carried-slots.js";
import { commitsOf, type LedgerSnapshot, type Progress, verifyInto } from "./ledgers.js";

const fetchesAtOnceMax = 8;
/** Past this, values are stored one by one instead of waiting in memory for their events. */
const heldBytesMax = 16 * 1024 * 1024;
const sealedId = /\bsld_[A-Za-z0-9]{1,60}/g;

/** A piece of a ledger on its way to another store. Values come before the events that refer to them. */
export const transferChunk = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["keyrings", "sealed"]), tenant: z.string(), id: z.string(), base64: z.string() }),
  z.object({
    kind: z.literal("commits"),
    tenant: z.string(),
    position: z.int(),
    /** The size that the ledger will reach. */
    size: z.int(),
    events: z.array(z.object({ body: z.string(), seal: z.string().optional() })).min(1),
  }),
]);
export type TransferChunk = z.infer<typeof transferChunk>;

/** Whole commits, as many as one append takes. */
async function* groupsOf(ledger: LedgerSnapshot, tree: MerkleTree): AsyncGenerator<StoredEvent[]> {
  let group: StoredEvent[] = [];
  let groupBytes = 0;
  for await (const { events } of commitsOf(ledger, tree)) {
    const bytes = events.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
    if (group.length > 0 && groupBytes + bytes > commitBytesMax) {
      yield group;
      [group, groupBytes] = [[], 0];
    }
    group.push(...events);
    groupBytes += bytes;
  }
  if (group.length > 0) yield group;
}

/** Going by the events leaves out values that none refers to, and lets a copy resume from a position alone. */
async function* valuesOf(
  { store, tenant }: LedgerSnapshot,
  events: readonly StoredEvent[],
): AsyncGenerator<TransferChunk> {
  const ids = [...new Set(events.flatMap(({ body }) => body.match(sealedId) ?? []))];
  while (ids.length > 0) {
    const fetching = ids
      .splice(0, fetchesAtOnceMax)
      .map(async (id) => ({ id, bytes: await store.get(tenant, "sealed", id) }));
    for (const { id, bytes } of await Promise.all(fetching)) {
      if (bytes !== undefined) yield { kind: "sealed", tenant, id, base64: bytes.toString("base64") };
    }
  }
}

/** The ledger's keys, then all that follows `tree`, which grows as each commit's tag verifies. */
export async function* transferChunksOf(ledger: LedgerSnapshot, tree: MerkleTree): AsyncGenerator<TransferChunk> {
  const { tenant, size, keyring } = ledger;
  for (const { id, bytes } of keyring.wrapped())
    yield { kind: "keyrings", tenant, id, base64: bytes.toString("base64") };
  for await (const group of groupsOf(ledger, tree)) {
    yield* valuesOf(ledger, group);
    const events = group.map(({ body, commitTag }) => ({ body, seal: commitTag }));
    yield { kind: "commits", tenant, position: group[0]?.position ?? 0, size, events };
  }
}

async function append(
  target: Store,
  commits: Extract<TransferChunk, { kind: "commits" }>,
  sealed: Blob[],
): Promise<void> {
  const { tenant, position } = commits;
  const events: AppendedEvent[] = [];
  for (const { body, seal: commitTag } of commits.events) {
    const event = parseEvent(body);
    events.push({ id: event.id, type: event.type, body, commitTag });
    if (event.type !== "SealedValuesErased") continue;
    // The value may have been delivered before it was erased at the source.
    await target.erase(tenant, "sealed", ...event.data.values);
  }
  if (
    (await target.append(tenant, { position, events, commitTag: events.at(-1)?.commitTag ?? "", sealed })) ===
    "conflict"
  ) {
    throw new Error(`something else is writing to ${target.description}; stop it, and run this again`);
  }
}

export async function deliver(target: Store, chunks: AsyncIterable<TransferChunk>, progress: Progress): Promise<void> {
  let held: Blob[] = [];
  let heldBytes = 0;
  for await (const next of chunks) {
    if (next.kind === "commits") {
      await append(target, next, held);
      [held, heldBytes] = [[], 0];
      progress(`copying ${next.tenant}`, next.position + next.events.length, next.size);
      continue;
    }
    const blob = { id: next.id, bytes: Buffer.from(next.base64, "base64") };
    heldBytes += blob.bytes.length;
    if (next.kind === "sealed" && heldBytes <= heldBytesMax) held.push(blob);
    else await target.put(next.tenant, next.kind, blob);
  }
}

/**
 * Brings `target` up to a ledger, from wherever an earlier attempt stopped, and reads it back.
 * `tree` is what has been read back so far, and ends at the root that both stores then share.
 */
export async function replicate(
  ledger: LedgerSnapshot,
  target: Store,
  tree: MerkleTree,
  progress: Progress,
): Promise<void> {
  const copy = { ...ledger, store: target };
  const differs = new Error(`${target.description} holds another history of ${ledger.tenant}; use an empty store`);
  await verifyInto(tree, { ...copy, size: Math.min(await target.head(ledger.tenant), ledger.size) }, progress);
  if (!(await holdsHead(ledger, { size: tree.size, root: tree.root() }))) throw differs;
  const sent = tree.clone();
  await deliver(target, transferChunksOf(ledger, sent), progress);
  if ((await verifyInto(tree, copy, progress)).root() !== sent.root()) throw differs;
  await putSlots(target, await slotsOf(ledger));
}
