import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import type { Checkpoint } from "../../keys/checkpoint.js";
import { leafHash, MerkleTree } from "../../ledger/merkle.js";
import { throughDraft } from "../../system/draft-folder.js";
import { exportFiles, openExport } from "./export-folder.js";
import { ProofFailure } from "./failure.js";
import { eventLines } from "./lines.js";
import { requireCheckpoint, type SignedHead } from "./signed-head.js";

export interface Download extends Omit<SignedHead, "rotations"> {
  readonly body: AsyncIterable<Buffer>;
}

/**
 * Writes an export, and checks it on the way. The folder changes only once all of it has arrived, and an earlier
 * export there is replaced only by one that holds every event of it.
 */
export async function writeExport(
  folder: string,
  download: () => Promise<Download>,
  advanced: (done: number, total: number) => void,
): Promise<Checkpoint> {
  const occupied = new ProofFailure(`${folder} holds files that this export would replace; choose another --out`);
  const isUsed = Object.values(exportFiles).some((name) => existsSync(join(folder, name)));
  const earlier = isUsed ? (await openExport(folder).catch(() => Promise.reject(occupied))).head : undefined;
  return throughDraft(folder, async (draft) => {
    const { checkpoint, key, body } = await download();
    const head = requireCheckpoint(checkpoint, [key], "the chassis's checkpoint");
    const tree = new MerkleTree();
    let losesNothing = earlier === undefined;
    for await (const lines of eventLines(body)) {
      const hashes = lines.map(leafHash);
      for (const leaf of hashes) {
        tree.append(leaf);
        if (tree.size === earlier?.size) losesNothing = tree.root() === earlier.root;
      }
      appendFileSync(join(draft, exportFiles.events), `${lines.join("\n")}\n`);
      appendFileSync(join(draft, exportFiles.leaves), hashes.join(""), "hex");
      advanced(tree.size, head.size);
    }
    if (tree.root() !== head.root) throw new ProofFailure("what arrived is not what the checkpoint covers; try again");
    if (!losesNothing) throw occupied;
    appendFileSync(join(draft, exportFiles.checkpoint), checkpoint);
    appendFileSync(join(draft, exportFiles.key), `${key}\n`);
    return head;
  });
}
