import { type LedgerEvent, parseEvent } from "../../events/index.js";
import type { CommitTag, Head } from "../../ledger/commit-tag.js";
import { LedgerFault } from "../../ledger/errors.js";
import { behind, restoreAdvice } from "../../ledger/heads.js";
import { type Source, verifiedCommits } from "../../ledger/history.js";
import { MerkleTree } from "../../ledger/merkle.js";

/** V8 keeps a much longer string outside the nursery. */
const charsPerStep = 64 * 1024;

export interface ScanStep {
  /** How far the scan has come. Everything up to here has verified. */
  readonly head: Head;
  /** The lines since the last step, each with its newline, if they were asked for. */
  readonly lines: string;
  /** The LedgerRestored events since the last step. */
  readonly restores: readonly LedgerEvent<"LedgerRestored">[];
}

export interface ScanOptions {
  /** A head that this node saw, which the history must pass through. */
  readonly seen: Head | undefined;
  /** An export wants the lines, and ends at `seen`. Otherwise the scan goes on to the store's last event. */
  readonly exporting: boolean;
}

/** A retired key still verifies its own time's commits, so only their order shows one that was made with it later. */
function goesBack(previous: CommitTag, commitTag: CommitTag): boolean {
  return commitTag.epoch < previous.epoch || Number(commitTag.keys.slice(1)) < Number(previous.keys.slice(1));
}

/** Reads a ledger from its first event, checking every commit's tag. It throws a LedgerFault at the first failure. */
export async function* scanLedger(source: Source, { seen, exporting }: ScanOptions): AsyncGenerator<ScanStep> {
  const stored = await source.store.head(source.tenant);
  const size = exporting ? Math.min(stored, seen?.size ?? stored) : stored;
  const tree = new MerkleTree();
  let [lines, chars] = ["", 0];
  let restores: LedgerEvent<"LedgerRestored">[] = [];
  let passedSeen = seen === undefined;
  let previous: CommitTag | undefined;
  for await (const { events, commitTag } of verifiedCommits(source, tree, size)) {
    if (previous !== undefined && goesBack(previous, commitTag)) {
      throw new LedgerFault(tree.size - events.length, "the commit was tagged with retired keys, or for another epoch");
    }
    // Only a restore changes the epoch.
    if (previous !== undefined && commitTag.epoch > previous.epoch) {
      for (const event of events.map(({ body }) => parseEvent(body)))
        if (event.type === "LedgerRestored") restores.push(event);
    }
    previous = commitTag;
    if (tree.size === seen?.size) passedSeen = tree.root() === seen.root;
    for (const { body } of events) {
      chars += body.length;
      if (exporting) lines += `${body}\n`;
    }
    if (chars < charsPerStep && tree.size < size) continue;
    yield { head: { size: tree.size, root: tree.root() }, lines, restores };
    [lines, chars, restores] = ["", 0, []];
  }
  if (seen === undefined || passedSeen) return;
  if (size < seen.size) throw behind(size, seen.size);
  throw new LedgerFault(seen.size - 1, `the history up to here is not the one this node saw; ${restoreAdvice}`);
}
