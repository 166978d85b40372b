import type { KeySet } from "../../keys/key-set.js";
import { fingerprintOf } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import type { IdentifyAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { leaseReference, scopeOfSources } from "../index/fold-leases.js";
import { leaseAt } from "./leases.js";

/** No password, token or name of a lease is shorter. */
const pieceCharsMin = 16;
/** Finds a password or a token that touches other text, such as a full stop. */
const touching = /[0-9a-f]{32,}|(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]+/g;

/** The leases whose secret part, or else whose name, is one of these pieces of a paste. Newest first. */
export function leasesAmong(
  index: AuditIndex,
  pieces: Iterable<string>,
  keySets: readonly KeySet[],
): IdentifyAnswer["items"] {
  const { sql, size } = index;
  const found = new Map<number, "value" | "name">();
  const long = [...pieces].filter(({ length }) => length >= pieceCharsMin);
  for (const piece of new Set(long.flatMap((each) => [each, ...(each.match(touching) ?? [])]))) {
    const candidate = new SecretBytes(Buffer.from(piece, "latin1"));
    for (const keys of keySets) {
      const key = sql.value<number>("SELECT requested FROM leases WHERE mac = ?", fingerprintOf(keys, candidate).mac);
      if (key !== undefined) found.set(key, "value");
    }
    const named = sql.value<number>("SELECT requested FROM leases WHERE name = :piece OR id = :piece", { piece });
    if (named !== undefined && !found.has(named)) found.set(named, "name");
  }
  return [...found]
    .sort(([a], [b]) => b - a)
    .map(([key, how]) => {
      const lease = leaseAt(index, key, size - 1);
      return {
        ...{ secret: leaseReference(lease.source), scope: scopeOfSources(lease.stack), version: 0 },
        status: lease.revoked ? "revoked" : "current",
        ...{ stored_at: lease.requested_at, retired_at: lease.revoked?.at, lease, found: how },
      };
    });
}
