import assert from "node:assert/strict";
import { ProofFailure } from "../../audit/proof/failure.js";
import { isoTime } from "../../commands/decision.js";
import { cosignatureIn } from "../../notes/cosignature.js";
import { type NoteKey, parseNoteKey } from "../../notes/signed-note.js";
import type { Restore } from "../../projections/proof.js";
import { counted } from "../../wording/counts.js";
import { usageError } from "../io/errors.js";
import { keysGiven } from "../io/key-input.js";
import type { Cover, Outcome } from "./outcome.js";
import type { VerifyFlags } from "./verify-flags.js";

/** A chassis renews its cosignatures every ten minutes, so this leaves room for a clock that is off. */
const liveAgeMsMax = 3_600_000;

export interface WitnessPolicy {
  /** By name. One witness may have several keys. */
  readonly witnesses: ReadonlyMap<string, readonly NoteKey[]>;
  readonly quorum: number;
  readonly acceptsRestoreTo: (origin: string) => boolean;
}

export interface Vouching {
  readonly name: string;
  /** By the witness's clock. */
  readonly at: string;
}

export async function witnessPolicyOf(flags: VerifyFlags): Promise<WitnessPolicy | undefined> {
  if (flags.witness === undefined) {
    if (flags.quorum === undefined) return undefined;
    throw usageError("--quorum goes with --witness");
  }
  const complaint =
    "--witness must be an Ed25519 cosigner's key, as `txco witness key` prints one (NAME+ID+KEY), or a file of such keys";
  const keys = await keysGiven(flags.witness, (text) => parseNoteKey("witness", text), complaint);
  const witnesses = new Map<string, NoteKey[]>();
  for (const key of keys) {
    // A cosignature does not cover its signer's name, so one could be counted under each.
    const twin = keys.find(({ name, publicKey }) => name !== key.name && publicKey.equals(key.publicKey));
    if (twin !== undefined)
      throw usageError(`${key.name} and ${twin.name} have the same public key, so they are one witness`);
    witnesses.set(key.name, [...(witnesses.get(key.name) ?? []), key]);
  }
  const { quorum = witnesses.size, acceptRestore = false, acceptOrigin } = flags;
  if (!Number.isInteger(quorum) || quorum < 1 || quorum > witnesses.size) {
    throw usageError(`--quorum must be from 1 to ${witnesses.size}, the number of different witnesses given`);
  }
  return { witnesses, quorum, acceptsRestoreTo: (origin) => acceptRestore || origin === acceptOrigin };
}

export function restoreInWords({ position, at, abandoned_size = 0 }: Restore): string {
  const lost =
    abandoned_size > position ? `at least ${counted(abandoned_size - position, "event")}` : "whatever followed";
  return `a restore${at === undefined ? "" : ` on ${at}`} kept the first ${counted(position, "event")} and dropped ${lost}`;
}

function vouchings({ witnesses, quorum }: WitnessPolicy, { subject, notes, live, advice }: Cover): Vouching[] {
  const signed = [...witnesses].flatMap(([name, keys]) => {
    const times = keys.flatMap((key) => notes.flatMap((note) => cosignatureIn(note, key)?.seconds ?? []));
    return times.length === 0 ? [] : { name, time: Math.max(...times) * 1000 };
  });
  const valid = signed.filter(({ time }) => !live || Date.now() - time <= liveAgeMsMax);
  if (valid.length >= quorum) return valid.map(({ name, time }) => ({ name, at: isoTime(time) }));

  const lacking = [...witnesses.keys()]
    .filter((name) => !valid.some((each) => each.name === name))
    .map((name) => {
      const time = signed.find((each) => each.name === name)?.time;
      return time === undefined ? name : `${name} (its last is of ${isoTime(time)}, too old to show the present)`;
    });
  throw new ProofFailure(
    `${subject} has ${valid.length} of the ${quorum} cosignatures needed, and none from ${lacking.join(", ")}; ${advice}`,
  );
}

/** Answers who vouches for what was checked, and throws unless the policy is met. */
export function requireWitnessed(
  policy: WitnessPolicy,
  { head, restores, covers, newestOrigin = head.origin }: Outcome,
): Vouching[] {
  const restore = restores.at(-1);
  // A witness starts afresh with each origin, so a made-up restore would be the way round it.
  if (restore !== undefined && !policy.acceptsRestoreTo(newestOrigin)) {
    throw new ProofFailure(
      `history was abandoned: ${restoreInWords(restore)}. If you have confirmed why, add --accept-restore, ` +
        `or accept this restore and no later one with --accept-origin ${newestOrigin}`,
      restore.position,
    );
  }
  const [first] = covers.map((cover) => vouchings(policy, cover));
  assert(first, "every check says what witnesses must cover");
  return first;
}
