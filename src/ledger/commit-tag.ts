import { createHmac, timingSafeEqual } from "node:crypto";
import type { KeySet } from "../keys/key-set.js";

export interface Head {
  readonly size: number;
  readonly root: string;
}

/** A node that had to wait for its commit asks the others to leave it this long for its next. It is only a hint. */
export interface TurnRequest {
  readonly writer: string;
  readonly ms: number;
}

/** What a commit's last event carries, stored as `keys.epoch.mac.marks`, then `.writer-ms` if it asks for a turn. */
export interface CommitTag {
  readonly keys: string;
  readonly epoch: number;
  readonly mac: string;
  /** The start of each event's leaf hash. They prove nothing, but point to the event that broke a tag. */
  readonly marks: string;
  readonly turn: TurnRequest | undefined;
}

const markChars = 4;
const tagText = /^(k\d{1,9})\.(\d{1,15})\.([\w-]{43})\.([0-9a-f]*)(?:\.([0-9a-f]{6})-(\d{1,3}))?$/;

function macOf(keys: KeySet, epoch: number, { size, root }: Head): string {
  return createHmac("sha256", keys.tag).update(`${keys.ledger}\n${epoch}\n${size}\n${root}`).digest("base64url");
}

export function tagCommit(keys: KeySet, epoch: number, head: Head, leaves: readonly string[]): string {
  return `${keys.id}.${epoch}.${macOf(keys, epoch, head)}.${leaves.map((leaf) => leaf.slice(0, markChars)).join("")}`;
}

export function askingForTurn(commitTag: string, turn: TurnRequest | undefined): string {
  return turn === undefined ? commitTag : `${commitTag}.${turn.writer}-${turn.ms}`;
}

export function parseCommitTag(text: string): CommitTag | undefined {
  const [, keys, epoch, mac, marks = "", writer, ms] = tagText.exec(text) ?? [];
  const turn = writer === undefined ? undefined : { writer, ms: Number(ms) };
  return keys && mac ? { keys, epoch: Number(epoch), mac, marks, turn } : undefined;
}

export function tagCovers(commitTag: CommitTag, keys: KeySet, head: Head): boolean {
  return timingSafeEqual(Buffer.from(commitTag.mac), Buffer.from(macOf(keys, commitTag.epoch, head)));
}

/** The index of the first leaf that differs from its mark, or undefined if the marks cannot tell. */
export function firstUnmarked({ marks }: CommitTag, leaves: readonly string[]): number | undefined {
  const commitStart = marks.length - leaves.length * markChars;
  const index = leaves.findIndex(
    (leaf, at) => !marks.startsWith(leaf.slice(0, markChars), commitStart + at * markChars),
  );
  return commitStart < 0 || index < 0 ? undefined : index;
}
