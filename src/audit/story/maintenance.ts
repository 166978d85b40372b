import { systemTenant } from "../../events/names.js";
import { type StoryLines, who } from "./line.js";

export const maintenanceLines = {
  BackupRequested: (_data, { actor }) => `${who(actor)} asked for a backup of every ledger`,
  LedgerRestored({ epoch, abandoned, backup_taken_at, origin }, { tenant }) {
    const from = backup_taken_at === undefined ? "to an older history" : `from the backup of ${backup_taken_at}`;
    const gone = abandoned === undefined ? "" : `, abandoning the head of ${abandoned.size} events`;
    const effect =
      tenant === systemTenant ? "admin credentials were revoked" : "run grants ended and the tenant was suspended";
    const renamed = origin === undefined ? "" : `; it now signs as ${origin.name}`;
    return `the ledger was restored ${from} as epoch ${epoch}${gone}; ${effect}${renamed}`;
  },
  KeysRotated: ({ keys }, { actor }) => `${who(actor)} rotated the ledger's keys to ${keys}`,
  IssuerKeyCreated: ({ kid }) => `the issuer of identity tokens published the key ${kid}`,
  IssuerKeysWithdrawn: (_data, { actor }) => `${who(actor)} withdrew every key of the issuer of identity tokens`,
  MasterKeyRotated: ({ master_key, previous }) => `the master key ${master_key} replaced ${previous}`,
} satisfies Partial<StoryLines>;
