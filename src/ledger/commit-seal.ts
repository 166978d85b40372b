import { createHmac, timingSafeEqual } from "node:crypto";
import type { KeySet } from "../keys/key-set.js";

export interface Head {
  readonly size: number;
  readonly root: string;
}

/** What a commit's last event carries, stored as `keys.epoch.tag.marks`. */
export interface CommitSeal {
  readonly keys: string;
  readonly epoch: number;
  readonly tag: string;
  /** The start of each event's leaf hash. They prove nothing, but point to the event that broke a tag. */
  readonly marks: string;
}

const markChars = 4;

function tagOf(keys: KeySet, epoch: number, { size, root }: Head): string {
  return createHmac("sha256", keys.tag).update(`${keys.ledger}\n${epoch}\n${size}\n${root}`).digest("base64url");
}

export function sealCommit(keys: KeySet, epoch: number, head: Head, leaves: readonly string[]): string {
  return `${keys.id}.${epoch}.${tagOf(keys, epoch, head)}.${leaves.map((leaf) => leaf.slice(0, markChars)).join("")}`;
}

export function parseSeal(text: string): CommitSeal | undefined {
  const [, keys, epoch, tag, marks = ""] = /^(k\d{1,9})\.(\d{1,15})\.([\w-]{43})\.([0-9a-f]*)$/.exec(text) ?? [];
  return keys && tag ? { keys, epoch: Number(epoch), tag, marks } : undefined;
}

export function sealCovers(seal: CommitSeal, keys: KeySet, head: Head): boolean {
  return timingSafeEqual(Buffer.from(seal.tag), Buffer.from(tagOf(keys, seal.epoch, head)));
}

/** The index of the first leaf that differs from its mark, or undefined if the marks cannot tell. */
export function firstUnmarked({ marks }: CommitSeal, leaves: readonly string[]): number | undefined {
  const commitStart = marks.length - leaves.length * markChars;
  const index = leaves.findIndex(
    (leaf, at) => !marks.startsWith(leaf.slice(0, markChars), commitStart + at * markChars),
  );
  return commitStart < 0 || index < 0 ? undefined : index;
}
