import type { EventData } from "../../events/index.js";
import { endorseOrigin } from "../../keys/endorsement.js";
import { type KeySet, keySetNumber } from "../../keys/key-set.js";
import type { MasterKey } from "../../keys/master-key.js";
import { newRestoredOrigin } from "../../keys/origin.js";
import { Keyring } from "../keyring.js";
import type { Ledger } from "../ledger.js";
import type { Store } from "../stores/store.js";

/** With the kept key's, that is the 16 signatures which every reader of a note must accept. */
const abandonedSignersMax = 15;

/** The key sets that the lost history may have rotated to. A store that cannot be read has none. */
export async function abandonedKeys(
  ledger: Ledger,
  abandoned: Store | undefined,
  master: MasterKey,
): Promise<KeySet[]> {
  const keyring = abandoned && (await Keyring.open(abandoned, master, ledger.tenant).catch(() => undefined));
  const { keys } = ledger;
  return (keyring ?? ledger.keyring).sets
    .filter((set) => set.ledger === keys.ledger && keySetNumber(set.id) >= keySetNumber(keys.id))
    .filter(({ checkpoint }) => !checkpoint.equals(keys.checkpoint))
    .sort((a, b) => keySetNumber(b.id) - keySetNumber(a.id))
    .slice(0, abandonedSignersMax);
}

/** The old origin has signed the history that is lost, so it must never sign the one that replaces it. */
export function newOrigin(
  { origin: previous, keys, size }: Ledger,
  epoch: number,
  abandoned: readonly KeySet[],
): EventData<"LedgerRestored">["origin"] {
  const name = newRestoredOrigin(previous, { epoch, position: size });
  return { name, previous, ...endorseOrigin(previous, name, keys, abandoned) };
}
