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

/** What a commit's last event carries, stored as `keys.epoch.tag.marks`, then `.writer-ms` if it asks for a turn. */
export interface CommitSeal {
  readonly keys: string;
  readonly epoch: number;
  readonly tag: string;
  /** The start of each event's leaf hash. They prove nothing, but point to the event that broke a tag. */
  readonly marks: string;
  readonly turn: TurnRequest | undefined;
}

const markChars = 4;
const sealText = /^(k\d{1,9})\.(\d{1,15})\.([\w-]{43})\.([0-9a-f]*)(?:\.([0-9a-f]{6})-(\d{1,3}))?$/;

function tagOf(keys: KeySet, epoch: number, { size, root }: Head): string {
  return createHmac("sha256", keys.tag).update(`${keys.ledger}\n${epoch}\n${size}\n${root}`).digest("base64url");
}

export function sealCommit(keys: KeySet, epoch: number, head: Head, leaves: readonly string[]): string {
  return `${keys.id}.${epoch}.${tagOf(keys, epoch, head)}.${leaves.map((leaf) => leaf.slice(0, markChars)).join("")}`;
}

export function askingForTurn(seal: string, turn: TurnRequest | undefined): string {
  return turn === undefined ? seal : `${seal}.${turn.writer}-${turn.ms}`;
}

export function parseSeal(text: string): CommitSeal | undefined {
  const [, keys, epoch, tag, marks = "", writer, ms] = sealText.exec(text) ?? [];
  const turn = writer === undefined ? undefined : { writer, ms: Number(ms) };
  return keys && tag ? { keys, epoch: Number(epoch), tag, marks, turn } : undefined;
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
