import type { EventData } from "../events/index.js";
import { openNote, parseVerifierKey, signNote, type VerifierKey, verifierKeyOf } from "./checkpoint.js";
import type { KeySet } from "./key-set.js";

/** Its second line is no number, so it cannot pass for a checkpoint. */
function endorsementText(checkpointKey: string): string {
  return `txco-ledger key rotation\n${checkpointKey}\n`;
}

/** The data of the KeysRotated event that replaces `old` with `next`. */
export function endorse(tenant: string, old: KeySet, next: KeySet): EventData<"KeysRotated"> {
  const checkpoint_key = verifierKeyOf(tenant, next);
  return { keys: next.id, checkpoint_key, endorsement: signNote(tenant, old, endorsementText(checkpoint_key)) };
}

/** The key that a KeysRotated event starts, if `old` signed for it. */
export function endorsedKey(old: VerifierKey, rotation: EventData<"KeysRotated">): VerifierKey | undefined {
  if (openNote(rotation.endorsement, old) !== endorsementText(rotation.checkpoint_key)) return undefined;
  const next = parseVerifierKey(rotation.checkpoint_key);
  return next?.origin === old.origin ? next : undefined;
}
