import { existsSync } from "node:fs";
import { mkdir, mkdtemp, open, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Checkpoint } from "../../keys/checkpoint.js";
import { leafHash, MerkleTree } from "../../ledger/merkle.js";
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
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const draft = await mkdtemp(join(folder, ".unfinished-"));
  const events = await open(join(draft, exportFiles.events), "w");
  const leaves = await open(join(draft, exportFiles.leaves), "w");
  try {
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
      await Promise.all([events.appendFile(`${lines.join("\n")}\n`), leaves.appendFile(hashes.join(""), "hex")]);
      advanced(tree.size, head.size);
    }
    if (tree.root() !== head.root) throw new ProofFailure("what arrived is not what the checkpoint covers; try again");
    if (!losesNothing) throw occupied;

    await events.sync();
    await writeFile(join(draft, exportFiles.checkpoint), checkpoint);
    await writeFile(join(draft, exportFiles.key), `${key}\n`);
    for (const name of Object.values(exportFiles)) await rename(join(draft, name), join(folder, name));
    return head;
  } finally {
    await Promise.all([events.close(), leaves.close()]);
    await rm(draft, { recursive: true });
  }
}
