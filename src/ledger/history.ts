import { type CommitTag, firstUnmarked, type Head, parseCommitTag, tagCovers } from "./commit-tag.js";
import { LedgerFault } from "./errors.js";
import type { Keyring } from "./keyring.js";
import { leafHash, type MerkleTree } from "./merkle.js";
import { movedAway, movedMarkerIn } from "./moved-marker.js";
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
  readonly commitTag: CommitTag;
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
      const marker = movedMarkerIn(event);
      if (marker !== undefined) throw movedAway(tree.size, marker);
      const leaf = leafHash(event.body);
      tree.append(leaf);
      events.push(event);
      leaves.push(leaf);
      unsealedChars += event.body.length;
      if (unsealedChars > unsealedCharsMax) throw unsealed(tree.size - events.length);
      if (event.commitTag === undefined) continue;

      const commitTag = parseCommitTag(event.commitTag);
      const keys = commitTag && (await source.keyring.find(commitTag.keys));
      if (!commitTag || !keys || !tagCovers(commitTag, keys, { size: tree.size, root: tree.root() })) {
        throw altered(tree.size - leaves.length, leaves, commitTag);
      }
      yield { events, leaves, commitTag };
      [events, leaves, unsealedChars] = [[], [], 0];
    }
  }
  if (events.length > 0) throw unsealed(tree.size - events.length);
}

function unsealed(position: number): LedgerFault {
  return new LedgerFault(position, "no commit tag covers this event, so it was forged or its commit was cut short");
}

function altered(start: number, leaves: readonly string[], commitTag: CommitTag | undefined): LedgerFault {
  const index = commitTag && firstUnmarked(commitTag, leaves);
  const commit = leaves.length === 1 ? "its commit" : `its commit (positions ${start} to ${start + leaves.length - 1})`;
  return new LedgerFault(start + (index ?? 0), `the event was edited, moved or forged: the tag of ${commit} fails`);
}

/** Whether the store has a commit that ends at this head. It reads one event, not the history before it. */
export async function holdsHead({ store, tenant, keyring }: Source, head: Head): Promise<boolean> {
  return head.size === 0 || endsAt(keyring, (await store.read(tenant, head.size - 1, 1))[0], head);
}

/** Whether this is the last event of a commit that ends at `head`. */
export async function endsAt(keyring: Keyring, last: StoredEvent | undefined, head: Head): Promise<boolean> {
  const commitTag = last?.position === head.size - 1 ? parseCommitTag(last.commitTag ?? "") : undefined;
  const keys = commitTag && (await keyring.find(commitTag.keys));
  return commitTag !== undefined && keys !== undefined && tagCovers(commitTag, keys, head);
}
