import type { AuditIndex } from "../index/audit-index.js";
import { isReceived, type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { secretLabel } from "../story/line.js";
import type { Found } from "./found.js";
import { type Loss, lossesOfPeople } from "./leavers.js";
import { disabledSince } from "./lookups.js";
import { isKnownEqual, Values, versionRow, whyNotComparable } from "./values.js";
import type { Period } from "./when.js";

/** A principal was handed this, and was then cut off. */
interface ReceiptLoss extends Pick<Loss, "position" | "latest" | "how" | "grant"> {
  readonly receipt: ReceiptRow;
}

function asLoss({ receipt, ...rest }: ReceiptLoss): Loss {
  return { version: receipt, holder: { principal: receipt.principal }, knew: "was handed", ...rest };
}

function* lossesOfPrincipals(index: AuditIndex, head: number): Generator<ReceiptLoss> {
  const { sql } = index;
  const affected = `SELECT principal FROM disablings WHERE disabled <= :head AND enabled > :head
                    UNION SELECT principal FROM standing WHERE revoked <= :head`;
  const text = `${selectReceipts} WHERE profile IN (SELECT key FROM profiles WHERE principal IN (${affected}))
                AND kind IN ('release', 'echo') AND first <= :head ORDER BY receipts.key`;
  const lastRevoke = `SELECT max(revoked) FROM standing INDEXED BY standing_by_principal
                      WHERE principal = :principal AND kind = 'secret' AND name = :name AND verb IS :verb AND put <= :head`;
  for (const receipt of sql.rows<ReceiptRow>(text, { head })) {
    const { principal, name } = receipt;
    const disabled = disabledSince(index, principal, head);
    if (disabled !== undefined) yield { receipt, position: disabled, how: "was disabled" };
    const revoked = sql.value<number>(lastRevoke, {
      principal,
      name,
      verb: receipt.kind === "echo" ? "use" : null,
      head,
    });
    if (revoked !== undefined && revoked <= head) yield { receipt, position: revoked, how: "lost its standing grant" };
  }
}

const revokedGrants = "SELECT key, id, ended FROM grants WHERE cause = 'revoked' AND ended <= ?";

/** The same work held a revoked grant's earlier generations, and the descendants that had ended already. */
export const revokedWork = `WITH RECURSIVE work AS (
                       ${revokedGrants}
                       UNION SELECT renews, work.id, work.ended FROM work JOIN grants USING (key) WHERE renews IS NOT NULL
                       UNION SELECT grants.key, work.id, work.ended FROM work JOIN grants ON grants.parent = work.key
                     ) SELECT work.* FROM work JOIN grants USING (key) ORDER BY work.id = grants.id, work.ended, work.id`;

/** Where `text` selects a key twice, the last row counts. */
function lossesOfRuns({ sql, handovers }: AuditIndex, head: number, text: string): ReceiptLoss[] {
  const revoked = new Map(
    sql.rows<{ key: number; id: string; ended: number }>(text, head).map((row) => [row.key, row]),
  );
  if (revoked.size === 0) return [];
  const losses = new Map<number, ReceiptLoss>();
  handovers.scan({ first: 0, last: head }, (_position, key, grantKey) => {
    const grant = revoked.get(grantKey);
    if (grant === undefined) return true;
    const loss = losses.get(key) ?? {
      receipt: handovers.receipt(key),
      position: grant.ended,
      how: "its run grant was revoked",
      grant: grant.id,
    };
    losses.set(key, { ...loss, latest: Math.max(loss.latest ?? 0, grant.ended) });
    return true;
  });
  return [...losses.values()].filter(({ receipt }) => isReceived(receipt));
}

/** A revoke that ends a working token cuts its holder off, as one that ends its grant does. */
function lossesOfTokens({ sql, handovers }: AuditIndex, head: number): ReceiptLoss[] {
  const text = `SELECT grant, term, id, revoked FROM credentials JOIN token_holders USING (term)
                JOIN grants ON grants.key = grant WHERE fetched AND revoked <= ? AND ended > revoked`;
  const cutOff = sql.rows<{ grant: number; term: string; id: string; revoked: number }>(text, head);
  if (cutOff.length === 0) return [];
  const byReceipt = new Map<string, (typeof cutOff)[number]>();
  for (const row of cutOff) {
    const receipts = sql.values<number>("SELECT receipt FROM receipt_terms WHERE term = ?", row.term);
    for (const receipt of receipts) byReceipt.set(`${receipt} ${row.grant}`, row);
  }
  const grants = new Set(cutOff.map(({ grant }) => grant));
  const losses = new Map<number, ReceiptLoss>();
  handovers.scan({ first: 0, last: head }, (_position, key, grant) => {
    const row = grants.has(grant) && !losses.has(key) ? byReceipt.get(`${key} ${grant}`) : undefined;
    const how = "the credential that fetched its token was revoked";
    if (row) losses.set(key, { receipt: handovers.receipt(key), position: row.revoked, how, grant: row.id });
    return true;
  });
  return [...losses.values()].filter(({ receipt }) => isReceived(receipt));
}

function nameOf({ holder }: Loss): string {
  return "person" in holder ? holder.person : holder.principal;
}

function stillCurrent(loss: Loss): string {
  return `${secretLabel(loss.version)} is still current, though ${nameOf(loss)} ${loss.knew} it and ${loss.how}`;
}

/** The current versions whose value is known to one who has been cut off since. */
export function notRotated(index: AuditIndex, period: Period): Found[] {
  const { head } = period;
  const values = new Values(index, head);
  const found = new Map<string, Found>();
  /** One more loss makes it a new finding, which an earlier acceptance does not cover. */
  const latest = new Map<string, number>();
  const ofPrincipals = [
    ...lossesOfPrincipals(index, head),
    ...lossesOfRuns(index, head, revokedWork),
    ...lossesOfTokens(index, head),
  ];
  for (const loss of [...ofPrincipals.map(asLoss), ...lossesOfPeople(index, period)]) {
    const { version, holder, knew, position, how, grant } = loss;
    const fate = values.fateOf(version);
    if (fate.version.stored > position) continue;
    for (const current of [...fate.toRotate, ...fate.doubtful]) {
      // A doubt about another name is told once, and not for each holder of each other secret.
      const isEqual = isKnownEqual(fate, current);
      const key =
        isEqual || current.name === version.name ? `${current.stored} ${nameOf(loss)} ${isEqual}` : `${current.stored}`;
      latest.set(key, Math.max(latest.get(key) ?? 0, loss.latest ?? position));
      if (found.has(key)) continue;
      const value = `the value of ${secretLabel(version)}, though ${nameOf(loss)} ${knew} that and ${how}`;
      const verdict = isEqual ? `has ${value}` : `may have ${value}: ${whyNotComparable}`;
      const message =
        current.stored === fate.version.stored ? stillCurrent(loss) : `${secretLabel(current)} ${verdict}`;
      found.set(key, { kind: "not_rotated", position, ...holder, name: current.name, grant, message });
    }
  }
  return [...found].map(([key, finding]) => ({ ...finding, key: `${key} ${latest.get(key)}` }));
}

/** Judges by version number, as reports of the first format did. It serves only to recompute those. */
export function notRotatedByVersion(index: AuditIndex, { head }: Period): Found[] {
  const found = new Map<string, Found>();
  for (const loss of [...lossesOfPrincipals(index, head), ...lossesOfRuns(index, head, revokedGrants)]) {
    const { receipt, position, grant } = loss;
    const { stored, retired } = versionRow(index, receipt);
    const { principal, name } = receipt;
    if (stored > position || retired <= head || found.has(`${stored} ${principal}`)) continue;
    const message = stillCurrent(asLoss(loss));
    found.set(`${stored} ${principal}`, { kind: "not_rotated", position, principal, name, grant, message });
  }
  return [...found.values()];
}
