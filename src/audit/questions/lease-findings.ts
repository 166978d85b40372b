import type { PastLease } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { findCredential } from "../index/credentials.js";
import type { Found } from "./found.js";
import { handsIn } from "./hands.js";
import { receiptsOfLease, unrevokedLeases } from "./leases.js";
import { disabledSince, offboardingsAt } from "./lookups.js";
import { lostLeases } from "./lost-leases.js";
import { revokedWork } from "./not-rotated.js";
import type { Period } from "./when.js";

type Cause = readonly [position: number | undefined, how: string];

/** Finds why a lease ought to be gone by `head`, if it ought. An identity token that outlives a closed run is usual. */
function causeFinder(index: AuditIndex, head: number): (lease: PastLease) => Cause | undefined {
  const { sql, grants } = index;
  const revoked = new Map(
    sql.rows<{ key: number; ended: number }>(revokedWork, head).map(({ key, ended }) => [key, ended]),
  );
  const offboardings = offboardingsAt(index, head);
  const lastRevoke = `SELECT max(revoked) FROM standing INDEXED BY standing_by_principal
                      WHERE principal = ? AND kind = 'lease' AND name = ? AND put <= ?`;
  return (lease) => {
    const { principal, source, grant, ended, recallable } = lease;
    const { people, credentials } = handsIn(index, receiptsOfLease(index, lease, head));
    const causes: Cause[] = [
      [revoked.get(grants.find(grant)?.key ?? 0), "its run grant was revoked"],
      [recallable ? ended?.position : undefined, "it has ended"],
      ...people.map((person): Cause => [offboardings.get(person), `${person} was handed it and was disabled`]),
      ...credentials.map(
        (id): Cause => [findCredential(sql, id)?.revoked, `the credential ${id} had a hand in it and was revoked`],
      ),
      [disabledSince(index, principal, head), `${principal} was disabled`],
      [sql.value(lastRevoke, principal, source, head), `${principal} lost its standing grant`],
    ];
    return causes.find(([position]) => position !== undefined && position > lease.position && position <= head);
  };
}

function fateOf({ recallable, state, server = "its source", expires_at }: PastLease): string {
  if (!recallable) return `cannot be recalled${expires_at ? `, and works until ${expires_at}` : ""}`;
  if (state === "written_off") return `was written off, and never confirmed as revoked by ${server}`;
  return state === "revoking" ? `is not confirmed as revoked by ${server}` : "still works";
}

/** The leases that may still work, though their holders were cut off or a restore lost them. */
export function leasesNotRevoked(index: AuditIndex, period: Period): Found[] {
  const kind = "lease_not_revoked";
  const lost = lostLeases(index, period)
    .filter(({ open }) => open)
    .map(
      ({ restore, scope, source, message }): Found => ({
        kind,
        position: restore,
        name: source,
        key: `${restore} ${scope} ${source}`,
        message,
      }),
    );
  const leases = unrevokedLeases(index, period.head);
  if (leases.length === 0) return lost;
  const causeOf = causeFinder(index, period.head);
  const known = leases.flatMap((lease): Found[] => {
    const [position, how] = causeOf(lease) ?? [];
    if (position === undefined) return [];
    const { id, principal, run, grant, source, name } = lease;
    const message = `the lease ${source} (${name}) of the run ${run} ${fateOf(lease)}, though ${how}`;
    return [{ kind, position, principal, name: source, grant, key: `${id} ${position}`, message }];
  });
  return [...lost, ...known];
}
