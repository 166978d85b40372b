import type { AuditIndex } from "../index/audit-index.js";
import { type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { secretLabel } from "../story/line.js";
import type { Found } from "./findings.js";
import { disabledSince, versionRow } from "./lookups.js";
import type { Period } from "./when.js";

/** A holder had this, and was then cut off. */
interface Loss {
  readonly receipt: ReceiptRow;
  readonly position: number;
  readonly how: string;
  readonly grant?: string;
}

function* lossesOfPrincipals(index: AuditIndex, head: number): Generator<Loss> {
  const { sql } = index;
  const affected = `SELECT principal FROM disablings WHERE disabled <= :head AND enabled > :head
                    UNION SELECT principal FROM standing WHERE revoked <= :head`;
  const text = `${selectReceipts} WHERE profile IN (SELECT key FROM profiles WHERE principal IN (${affected}))
                AND kind = 'release' AND first <= :head ORDER BY receipts.key`;
  const lastRevoke = `SELECT max(revoked) FROM standing INDEXED BY standing_by_principal
                      WHERE principal = :principal AND kind = 'secret' AND name = :name AND put <= :head`;
  for (const receipt of sql.rows<ReceiptRow>(text, { head })) {
    const { principal, name } = receipt;
    const disabled = disabledSince(index, principal, head);
    if (disabled !== undefined) yield { receipt, position: disabled, how: "was disabled" };
    const revoked = sql.value<number>(lastRevoke, { principal, name, head });
    if (revoked !== undefined && revoked <= head) yield { receipt, position: revoked, how: "lost its standing grant" };
  }
}

function lossesOfRuns({ sql, handovers }: AuditIndex, head: number): Loss[] {
  const text = "SELECT key, id, ended FROM grants WHERE cause = 'revoked' AND ended <= ?";
  const revoked = new Map(
    sql.rows<{ key: number; id: string; ended: number }>(text, head).map((row) => [row.key, row]),
  );
  if (revoked.size === 0) return [];
  const losses = new Map<number, Loss>();
  handovers.scan({ first: 0, last: head }, (_position, key, grantKey) => {
    const grant = revoked.get(grantKey);
    if (grant === undefined || losses.has(key)) return true;
    const receipt = handovers.receipt(key);
    losses.set(key, { receipt, position: grant.ended, how: "its run grant was revoked", grant: grant.id });
    return true;
  });
  return [...losses.values()].filter(({ receipt }) => receipt.kind === "release");
}

/** The versions that are still current, though one who was handed them has been cut off since they were stored. */
export function notRotated(index: AuditIndex, { head }: Period): Found[] {
  const found = new Map<string, Found>();
  for (const { receipt, position, how, grant } of [...lossesOfPrincipals(index, head), ...lossesOfRuns(index, head)]) {
    const { stored, retired } = versionRow(index, receipt);
    const { principal, name } = receipt;
    if (stored > position || retired <= head || found.has(`${stored} ${principal}`)) continue;
    const message = `${secretLabel(receipt)} is still current, though ${principal} was handed it and ${how}`;
    found.set(`${stored} ${principal}`, { kind: "not_rotated", position, principal, name, grant, message });
  }
  return [...found.values()];
}
