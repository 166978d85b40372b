import { z } from "zod";
import { ledgerEvents } from "../../events/ledger.js";
import { type Checkpoint, openCheckpoint, parseVerifierKey, type VerifierKey } from "../../keys/checkpoint.js";
import { endorsedKey } from "../../keys/endorsement.js";
import type { Head } from "../../ledger/commit-tag.js";
import { ProofFailure } from "./failure.js";

/** A checkpoint as it travels: the signed note, the key that claims to have signed it, and how that key came to be. */
export const signedHead = z.strictObject({
  checkpoint: z.string(),
  key: z.string(),
  rotations: z.array(ledgerEvents.KeysRotated),
});
export type SignedHead = z.infer<typeof signedHead>;
export type Rotations = SignedHead["rotations"];

/** `key`, then each key that was endorsed from it. Rotations need no trust: each is signed by the key before. */
export function lineage(key: string, rotations: Rotations): string[] {
  const keys = [key];
  for (const rotation of rotations) {
    const last = parseVerifierKey(keys.at(-1) as string);
    if (last && endorsedKey(last, rotation)) keys.push(rotation.checkpoint_key);
  }
  return keys;
}

/** The key that `trusted` leads to, or with nothing trusted, the one that came with the head. */
export function signerOf({ key, rotations }: Omit<SignedHead, "checkpoint">, trusted: string | undefined): string {
  return trusted === undefined ? key : (lineage(trusted, rotations).at(-1) as string);
}

/** A kept checkpoint counts if `signer` signed it, or an earlier key that leads to `signer`. */
export function requireKept(note: string, signer: string, firstKey: string, rotations: Rotations): Checkpoint {
  const keys = lineage(firstKey, rotations);
  return requireCheckpoint(note, keys.includes(signer) ? keys : [signer], "the kept checkpoint");
}

export function requireKey(text: string, place: string): VerifierKey {
  const key = parseVerifierKey(text);
  if (key === undefined) throw new ProofFailure(`${place} is not a verifier key, as \`txco ledger key\` prints one`);
  return key;
}

/** What a note says of itself, before its signature is checked. */
export function claimsOf(note: string, place: string): Omit<Checkpoint, "root"> {
  const [, origin, size] = /^(\S{1,256})\n([1-9]\d{0,14})\n/.exec(note) ?? [];
  if (origin !== undefined) return { origin, size: Number(size) };
  throw new ProofFailure(`${place} does not have the form that \`txco ledger checkpoint\` prints (without --json)`);
}

/** What the note vouches for, if one of `keys` signed it. `place` names it in a failure. */
export function requireCheckpoint(note: string, keys: readonly string[], place: string): Checkpoint {
  const verifiers = keys.map((key) => requireKey(key, `the key of ${place}`));
  const checkpoint = verifiers.map((key) => openCheckpoint(note, key)).find(Boolean);
  if (checkpoint !== undefined) return checkpoint;
  const { origin } = claimsOf(note, place);
  const expected = verifiers[0]?.origin;
  throw new ProofFailure(
    origin === expected
      ? `the signature of ${place} fails: it was edited, or another key signed it`
      : `${place} is of the ledger ${origin}, but the key is of ${expected}; check the key and --tenant`,
  );
}

const restoreHint = "if a restore did it, this shows which: txco trace --type LedgerRestored";

/** Why a ledger of `size` events does not extend a kept checkpoint. */
export function departure(kept: Head, size: number): ProofFailure {
  return size < kept.size
    ? new ProofFailure(
        `the ledger ends here, but the kept checkpoint covers ${kept.size} events, so this is an older copy or was cut short; ${restoreHint}`,
        size,
      )
    : new ProofFailure(
        `history was rewritten: positions 0 to ${kept.size - 1} are not those of the kept checkpoint; ${restoreHint}`,
      );
}
