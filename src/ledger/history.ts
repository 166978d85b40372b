import { type CommitSeal, firstUnmarked, type Head, parseSeal, sealCovers } from "./commit-tag.js";
import { LedgerFault } from "./errors.js";
import type { Keyring } from "./keyring.js";
import { leafHash, type MerkleTree } from "./merkle.js";
import { fenceIn, movedAway } from "./moved-marker.js";
import type { Store, StoredEvent } from "./stores/store.js";

export const eventsPerRead = 2000;
/** No honest commit comes near this, so a store that never seals cannot exhaust memory. */
const unsealedCharsMax = 4 * 1024 * 1024;

/** Where one ledger is kept, with the keys that check it. */
export interface Source {
  readonly store: Store;
  readonly tenant: string;
  readonly keyring: Keyring;
  /** For a reader that must stay small. */
  readonly eventsPerRead?: number;
}

export interface VerifiedCommit {
  readonly events: readonly StoredEvent[];
  readonly leaves: readonly string[];
  readonly seal: CommitSeal;
}

/**
 * Reads whole commits from where `tree` ends until it reaches `size`, growing it on the way.
 * A commit is yielded only once its tag has verified. After a LedgerFault, `tree` is of no further use.
 * `firstPage` saves a read, for a caller that has those events already.
 */
export async function* verifiedCommits(
  source: Source,
  tree: MerkleTree,
  size: number,
  firstPage?: readonly StoredEvent[],
): AsyncGenerator<VerifiedCommit> {
  let events: StoredEvent[] = [];
  let leaves: string[] = [];
  let unsealedChars = 0;
  for (let inHand = firstPage; tree.size < size; inHand = undefined) {
    const page =
      inHand ??
      (await source.store.read(
        source.tenant,
        tree.size,
        Math.min(source.eventsPerRead ?? eventsPerRead, size - tree.size),
      ));
    if (page.length === 0) throw new LedgerFault(tree.size, "the event is missing");
    for (const event of page) {
      if (event.position !== tree.size) throw new LedgerFault(tree.size, "the event is missing");
      const fence = fenceIn(event);
      if (fence !== undefined) throw movedAway(tree.size, fence);
      const leaf = leafHash(event.body);
      tree.append(leaf);
      events.push(event);
      leaves.push(leaf);
      unsealedChars += event.body.length;
      if (unsealedChars > unsealedCharsMax) throw unsealed(tree.size - events.length);
      if (event.seal === undefined) continue;

      const seal = parseSeal(event.seal);
      const keys = seal && (await source.keyring.find(seal.keys));
      if (!seal || !keys || !sealCovers(seal, keys, { size: tree.size, root: tree.root() })) {
        throw altered(tree.size - leaves.length, leaves, seal);
      }
      yield { events, leaves, seal };
      [events, leaves, unsealedChars] = [[], [], 0];
    }
  }
  if (events.length > 0) throw unsealed(tree.size - events.length);
}

function unsealed(position: number): LedgerFault {
  return new LedgerFault(position, "no commit tag covers this event, so it was forged or its commit was cut short");
}

function altered(start: number, leaves: readonly string[], seal: CommitSeal | undefined): LedgerFault {
  const index = seal && firstUnmarked(seal, leaves);
  const commit = leaves.length === 1 ? "its commit" : `its commit (positions ${start} to ${start + leaves.length - 1})`;
  return new LedgerFault(start + (index ?? 0), `the event was edited, moved or forged: the tag of ${commit} fails`);
}

/** Whether the store has a commit that ends at this head. It reads one event, not the history before it. */
export async function holdsHead({ store, tenant, keyring }: Source, head: Head): Promise<boolean> {
  return head.size === 0 || endsAt(keyring, (await store.read(tenant, head.size - 1, 1))[0], head);
}

/** Whether this is the last event of a commit that ends at `head`. */
export async function endsAt(keyring: Keyring, last: StoredEvent | undefined, head: Head): Promise<boolean> {
  const seal = last?.position === head.size - 1 ? parseSeal(last.seal ?? "") : undefined;
  const keys = seal && (await keyring.find(seal.keys));
  return seal !== undefined && keys !== undefined && sealCovers(seal, keys, head);
}
