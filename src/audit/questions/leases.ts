import { isoTime } from "../../commands/decision.js";
import type { EventData } from "../../events/index.js";
import type { PastLease } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { LeaseRow } from "../index/fold-leases.js";
import type { GrantRow } from "../index/grants.js";
import { type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { originOf } from "./hands.js";
import { momentOf } from "./when.js";

type Held = Pick<GrantRow, "id" | "profile" | "ended"> & { readonly expiry: number | null };

function noteOf({ state, recallable, revoked, expires_at, server = "its source" }: Omit<PastLease, "note">): string {
  if (revoked?.how === "destroyed") return `destroyed at ${server}, and its connections cut, by ${revoked.at}`;
  if (revoked !== undefined) return revoked.how === "expired" ? `expired at ${expires_at}` : "never handed over";
  if (state === "written_off") return `written off: ${server} never confirmed the revocation, and was said to be gone`;
  if (state === "issuing") return "being made";
  if (!recallable) return `cannot be recalled${expires_at ? ` before it expires at ${expires_at}` : ""}`;
  return state === "live"
    ? "works until its run grant ends"
    : `may still work: ${server} has not confirmed the revocation`;
}

/** A lease as the events up to `head` tell of it. `key` is the position of its request. */
export function leaseAt(index: AuditIndex, key: number, head: number): PastLease {
  const { sql, stamps } = index;
  const row = sql.row("SELECT * FROM leases WHERE requested = ?", key) as LeaseRow;
  const lastStep = `SELECT id, profile, ended, lease_steps.expires_at AS expiry FROM lease_steps JOIN grants ON key = grant
                    WHERE lease = ? AND position <= ? ORDER BY position DESC LIMIT 1`;
  const held = sql.row(lastStep, key, head) as Held;
  const firstHandover = "SELECT min(position) FROM lease_handovers WHERE lease = ? AND position <= ?";
  const handed = sql.value<number>(firstHandover, key, head);
  const { lease: id, limited: _limited, ...requested }: EventData<"LeaseRequested"> = JSON.parse(row.json);
  const end = Math.min(row.ended, held.ended);
  const cause = (end === row.ended && row.cause) || "grant_ended";
  const ending = row.written_off <= head ? "written_off" : "revoking";
  const lease: Omit<PastLease, "note"> = {
    ...{ id, ...requested, grant: held.id, person: originOf(index, held.profile).person },
    state: row.revoked <= head ? "revoked" : end <= head ? ending : row.issued <= head ? "live" : "issuing",
    position: key,
    requested_at: stamps.textOf(key),
    handed_over_at: handed === undefined ? undefined : stamps.textOf(handed),
    expires_at: held.expiry === null ? undefined : isoTime(held.expiry),
    ended: end <= Math.min(head, row.revoked) ? { ...momentOf(index, end), cause } : undefined,
    revoked: row.revoked <= head ? { ...momentOf(index, row.revoked), how: row.how ?? "never_handed_over" } : undefined,
  };
  return { ...lease, note: noteOf(lease) };
}

/** The leases that were not confirmed as revoked at `head`. */
export function unrevokedLeases(index: AuditIndex, head: number): PastLease[] {
  const text =
    "SELECT requested FROM leases INDEXED BY leases_by_life WHERE revoked > :head AND requested <= :head ORDER BY 1";
  return index.sql.values<number>(text, { head }).map((key) => leaseAt(index, key, head));
}

/** The ways in which a lease had been handed over by `head`. */
export function receiptsOfLease({ sql }: AuditIndex, { position }: PastLease, head: number): ReceiptRow[] {
  const text = `${selectReceipts} WHERE receipts.key IN (SELECT receipt FROM lease_handovers WHERE lease = ? AND position <= ?)`;
  return sql.rows(text, position, head);
}

/** The newest lease of each source that a run grant held, as it stands now. */
export function leasesOfGrant(index: AuditIndex, grant: number): PastLease[] {
  const text = "SELECT max(lease) FROM lease_steps JOIN leases ON requested = lease WHERE grant = ? GROUP BY source";
  return index.sql.values<number>(text, grant).map((key) => leaseAt(index, key, index.size - 1));
}
