import type { EventData } from "../events/index.js";
import { parseNote } from "../notes/signed-note.js";
import { keyUnder, openNote, parseVerifierKey, signNote, type VerifierKey, verifierKeyOf } from "./checkpoint.js";
import type { KeySet } from "./key-set.js";
import { firstOrigin, restoreMarkOf } from "./origin.js";

/** A new verifier key, signed by the one before. A rotation changes the key itself, and a restore its origin. */
export type KeyChange = EventData<"KeysRotated">;

/** Its second line is no number, so it cannot pass for a checkpoint. */
function endorsementText(cause: "key rotation" | "restore", checkpointKey: string): string {
  return `txco-ledger ${cause}\n${checkpointKey}\n`;
}

/** The data of the KeysRotated event that replaces `old` with `next`. */
export function endorse(origin: string, old: KeySet, next: KeySet): KeyChange {
  const checkpoint_key = verifierKeyOf(origin, next);
  const endorsement = signNote(origin, old, endorsementText("key rotation", checkpoint_key));
  return { keys: next.id, checkpoint_key, endorsement };
}

/** `abandoned` are keys that the lost history rotated to. They sign too, since an auditor may have kept only those. */
export function endorseOrigin(previous: string, next: string, keys: KeySet, abandoned: readonly KeySet[]): KeyChange {
  const checkpoint_key = verifierKeyOf(next, keys);
  const endorsement = signNote(previous, [keys, ...abandoned], endorsementText("restore", checkpoint_key));
  return { keys: keys.id, checkpoint_key, endorsement };
}

/** Whether `old` signed for this change. */
export function endorses(old: VerifierKey, { checkpoint_key, endorsement }: KeyChange): boolean {
  const next = parseVerifierKey(checkpoint_key);
  if (next === undefined) return false;
  if (next.origin === old.origin) return openNote(endorsement, old) === endorsementText("key rotation", checkpoint_key);

  // A key never leads back to an earlier epoch, nor to an origin that does not show the restore.
  const epoch = restoreMarkOf(next.origin)?.epoch ?? 0;
  if (firstOrigin(next.origin) !== firstOrigin(old.origin) || epoch < (restoreMarkOf(old.origin)?.epoch ?? 1))
    return false;
  // The origin that `old` was kept under may itself be abandoned, so only its public key has to match.
  const signer = keyUnder(parseNote(endorsement)?.signatures[0]?.name ?? "", old.publicKey);
  return openNote(endorsement, signer) === endorsementText("restore", checkpoint_key);
}
