import * as z from "zod";
import { ledgerEvents } from "../../events/ledger.js";
import { type Checkpoint, openCheckpoint, parseVerifierKey, type VerifierKey } from "../../keys/checkpoint.js";
import { endorses } from "../../keys/endorsement.js";
import { firstOrigin, restoreMarkOf } from "../../keys/origin.js";
import { ProofFailure } from "./failure.js";

/** A checkpoint as it travels: the signed note, the key that claims to have signed it, and how that key came to be. */
export const signedHead = z.strictObject({
  checkpoint: z.string(),
  key: z.string(),
  rotations: z.array(ledgerEvents.KeysRotated.extend({ endorsement: z.string() })),
});
export type SignedHead = z.infer<typeof signedHead>;
export type Rotations = SignedHead["rotations"];

/** `key`, then each key that was endorsed from it. Rotations need no trust: each is signed by the key before. */
export function lineage(key: string, rotations: Rotations): string[] {
  const keys = [key];
  for (const rotation of rotations) {
    const last = parseVerifierKey(keys.at(-1) as string);
    if (last && endorses(last, rotation)) keys.push(rotation.checkpoint_key);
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
  // Its key may have been lost with its history, and a failed signature would then hide the cause.
  const abandoned = abandonment(claimsOf(note, "the kept checkpoint"), requireKey(signer, "the ledger's key").origin);
  if (abandoned !== undefined) throw abandoned;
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
  const expected = verifiers.at(-1)?.origin ?? "";
  if (verifiers.some((key) => key.origin === origin)) {
    throw new ProofFailure(`the signature of ${place} fails: it was edited, or another key signed it`);
  }
  throw new ProofFailure(
    firstOrigin(origin) === firstOrigin(expected)
      ? `${place} is of the origin ${origin}, and the key leads only to ${expected}: a restore abandoned history between them; use a key from before the backup`
      : `${place} is of the ledger ${origin}, but the key is of ${expected}; check the key and --tenant`,
  );
}

const restoreHint = "if a restore did it, this shows which: txco trace --type LedgerRestored";

/** The failure for a kept checkpoint that goes past the restore which began `origin`. */
function abandonment(kept: Omit<Checkpoint, "root">, origin: string): ProofFailure | undefined {
  const restore = restoreMarkOf(origin);
  if (restore === undefined || kept.origin === origin || firstOrigin(kept.origin) !== firstOrigin(origin))
    return undefined;
  if (kept.size <= restore.position || (restoreMarkOf(kept.origin)?.epoch ?? 1) > restore.epoch) return undefined;
  return new ProofFailure(
    `history was abandoned from here on by a restore, and the kept checkpoint covers ${kept.size} events; see: txco trace --type LedgerRestored`,
    restore.position,
  );
}

/** Why a ledger with this head does not extend a kept checkpoint. */
export function departure(kept: Checkpoint, { origin, size }: Checkpoint): ProofFailure {
  const abandoned = abandonment(kept, origin);
  if (abandoned !== undefined) return abandoned;
  return size < kept.size
    ? new ProofFailure(
        `the ledger ends here, but the kept checkpoint covers ${kept.size} events, so this is an older copy or was cut short; ${restoreHint}`,
        size,
      )
    : new ProofFailure(
        `history was rewritten: positions 0 to ${kept.size - 1} are not those of the kept checkpoint; ${restoreHint}`,
      );
}
