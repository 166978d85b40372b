import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import type { Head } from "../../ledger/commit-tag.js";
import { leafHash, MerkleTree } from "../../ledger/merkle.js";

const hashBytes = 32;

/**
 * The position of the first line whose hash is not the one in a file of leaf hashes. The answer is proven, not
 * guessed: a file that does not itself have the head's root gives none.
 */
export async function firstUnlistedLine(
  batches: AsyncIterable<string[]>,
  file: string,
  head: Head,
): Promise<number | undefined> {
  if ((await rootOf(file, head.size)) !== head.root) return undefined;
  const leaves = await open(file);
  try {
    let position = 0;
    for await (const lines of batches) {
      const { buffer } = await leaves.read(Buffer.alloc(lines.length * hashBytes));
      const index = lines.findIndex((line, at) => leafHash(line) !== hashAt(buffer, at * hashBytes));
      if (index >= 0) return position + index;
      position += lines.length;
    }
    return undefined;
  } finally {
    await leaves.close();
  }
}

function hashAt(bytes: Buffer, offset: number): string {
  return bytes.toString("hex", offset, offset + hashBytes);
}

async function rootOf(file: string, size: number): Promise<string> {
  const tree = new MerkleTree();
  for await (const chunk of createReadStream(file, { end: size * hashBytes - 1 }) as AsyncIterable<Buffer>) {
    for (let offset = 0; offset < chunk.length; offset += hashBytes) tree.append(hashAt(chunk, offset));
  }
  return tree.root();
}
