import * as z from "zod";
import type { Head } from "../../ledger/commit-tag.js";

/** A busy ledger's heads go out this often. */
const roundMs = 1000;
/** And this often while an export or a report waits. */
const hurriedRoundMs = 200;
/** Other nodes leave a witness alone for this long after one began to ask it. An overlap only costs a request. */
const busyMs = 3000;
const retryMsMax = 10_000;
/** An idle ledger's cosignatures are renewed, so that their time shows the head to be current. */
const renewalMs = 600_000;
const checkpointsMax = 8;

const head = z.object({ size: z.int(), root: z.string() });

const witnessProgress = z.object({
  key: z.string(),
  holds: z.int(),
  trusts: z.string().optional(),
  /** When the last attempt began if it is `busy`, and otherwise when it ended. */
  triedAt: z.number(),
  busy: z.boolean(),
  /** When the last attempt that has ended began. */
  askedAt: z.number().optional(),
  failures: z.int(),
  cosigned: head.extend({ seconds: z.int() }).optional(),
  /** `lasting` is one that waiting will not cure. */
  problem: z.object({ why: z.string(), lasting: z.boolean() }).optional(),
});
export type WitnessProgress = z.infer<typeof witnessProgress>;

const cosignedHead = head.extend({ cosignatures: z.array(z.object({ name: z.string(), line: z.string() })) });
export type CosignedHead = z.infer<typeof cosignedHead>;

/** What the nodes of a ledger share about its witnesses. Times are of the nodes' wall clocks, and only pace the work. */
export const progressSchema = z.object({
  origin: z.string(),
  roundAt: z.number(),
  witnesses: z.array(witnessProgress),
  /** Newest first. An older one is kept only while it has a witness that each newer one lacks. */
  checkpoints: z.array(cosignedHead),
});
export type Progress = z.infer<typeof progressSchema>;

export const progressSlot = "witnesses";

/** What was kept under another origin says nothing of this one. */
export function progressOf(origin: string, stored: Progress | undefined): Progress {
  return stored?.origin === origin ? stored : { origin, roundAt: 0, witnesses: [], checkpoints: [] };
}

export function progressWith({ witnesses }: Progress, key: string): WitnessProgress {
  return witnesses.find((each) => each.key === key) ?? { key, holds: 0, triedAt: 0, busy: false, failures: 0 };
}

export function sameHead(one: Head | undefined, other: Head): boolean {
  return one?.size === other.size && one.root === other.root;
}

export interface Occasion {
  readonly head: Head;
  readonly now: number;
  /** A node asks every witness once after it opens the ledger, since its store may have gone back together with this record. */
  readonly startedAt: number;
  readonly hurried: boolean;
}

/** A time that another node's clock put in the future must not hold the work up until then. */
function apart(now: number, then: number): number {
  return Math.abs(now - then);
}

export function roundMayStart({ roundAt }: Progress, { now, hurried }: Occasion): boolean {
  return apart(now, roundAt) >= (hurried ? hurriedRoundMs : roundMs);
}

export function isDue({ triedAt, busy, failures, cosigned }: WitnessProgress, occasion: Occasion): boolean {
  const waited = apart(occasion.now, triedAt);
  if (busy) return waited >= busyMs;
  if (triedAt < occasion.startedAt) return true;
  if (failures > 0) return waited >= (occasion.hurried ? roundMs : Math.min(roundMs * 2 ** (failures - 1), retryMsMax));
  return !sameHead(cosigned, occasion.head) || waited >= renewalMs;
}

/** Whether it has cosigned this head, and is about to do so again with a newer time. */
export function isRenewing({ busy, failures, cosigned, triedAt }: WitnessProgress, head: Head, now: number): boolean {
  return failures === 0 && sameHead(cosigned, head) && (busy || apart(now, triedAt) >= renewalMs);
}

/** `names` are the witnesses that are declared now. */
export function withCheckpoint(
  kept: readonly CosignedHead[],
  added: CosignedHead,
  names: readonly string[],
): CosignedHead[] {
  const has = ({ cosignatures }: CosignedHead, name: string): boolean =>
    cosignatures.some((each) => each.name === name);
  const earlier = kept.find((each) => sameHead(each, added))?.cosignatures ?? [];
  const merged = {
    ...added,
    cosignatures: [...added.cosignatures, ...earlier.filter(({ name }) => !has(added, name))],
  };
  const all = [merged, ...kept.filter(({ size }) => size !== added.size)]
    .map((each) => ({ ...each, cosignatures: each.cosignatures.filter(({ name }) => names.includes(name)) }))
    .sort((a, b) => b.size - a.size);
  const isOutdone = (older: CosignedHead, index: number): boolean =>
    all.slice(0, index).some((newer) => older.cosignatures.every(({ name }) => has(newer, name)));
  return all.filter((each, index) => !isOutdone(each, index)).slice(0, checkpointsMax);
}
