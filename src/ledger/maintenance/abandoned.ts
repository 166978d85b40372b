import type { EventData } from "../../events/index.js";
import type { MasterKey } from "../../keys/master-key.js";
import type { Heads } from "../heads.js";
import { holdsHead, verifiedCommits } from "../history.js";
import { Keyring } from "../keyring.js";
import { MerkleTree } from "../merkle.js";
import { endOf } from "../moved-marker.js";
import type { Store } from "../stores/store.js";
import { base64Root, type LedgerSnapshot } from "./ledgers.js";

export type Abandoned = NonNullable<EventData<"LedgerRestored">["abandoned"]>;

/** What can tell of the history that a restore gives up: the heads that this node saw, and the store that was in use. */
interface HeadSources {
  readonly heads: Heads;
  readonly store: Store | undefined;
  readonly master: MasterKey;
}

/** The last head whose tag verifies. A restore is often for a damaged store, so a failure just ends the reading. */
async function lastVerified(
  store: Store,
  master: MasterKey,
  kept: LedgerSnapshot,
  keptTree: MerkleTree,
): Promise<Abandoned | undefined> {
  let last: { epoch: number; tree: MerkleTree } | undefined;
  try {
    const keyring = await Keyring.open(store, master, kept.tenant).catch(() => kept.keyring);
    const source = { store, tenant: kept.tenant, keyring };
    const continues = await holdsHead(source, { size: keptTree.size, root: keptTree.root() });
    const tree = continues ? keptTree.clone() : new MerkleTree();
    for await (const { commitTag } of verifiedCommits(source, tree, (await endOf(store, kept.tenant)).size)) {
      last = { epoch: commitTag.epoch, tree: tree.clone() };
    }
  } catch {}
  return last && { epoch: last.epoch, size: last.tree.size, root: base64Root(last.tree.root()) };
}

/** The newest head that this node saw or that the store holds, unless what is kept goes past it. */
export async function abandonedHead(
  { heads, store, master }: HeadSources,
  kept: LedgerSnapshot,
  keptTree: MerkleTree,
): Promise<Abandoned | undefined> {
  const seen = heads.read(kept.tenant);
  const passed = seen === undefined || (seen.size < kept.size && (await holdsHead(kept, seen)));
  const known = [
    passed ? undefined : { epoch: seen.epoch, size: seen.size, root: base64Root(seen.root) },
    store && (await lastVerified(store, master, kept, keptTree)),
  ];
  return known.filter((head) => head !== undefined).sort((a, b) => b.epoch - a.epoch || b.size - a.size)[0];
}
