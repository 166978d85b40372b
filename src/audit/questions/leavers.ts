import type { AuditIndex } from "../index/audit-index.js";
import { credentialsOfPerson } from "../index/credentials.js";
import { nobody, type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { term } from "../index/postings.js";
import { storedBy } from "./exposure.js";
import { holdingOf, offboardingsAt } from "./lookups.js";
import { Reach } from "./reach.js";
import type { VersionName } from "./values.js";
import type { Period } from "./when.js";

/** Someone knew this version, and was then cut off. */
export interface Loss {
  readonly version: VersionName;
  /** The principal that was handed it, or else the person who knew it. */
  readonly holder: { readonly principal: string } | { readonly person: string };
  readonly knew: "was handed" | "set";
  readonly position: number;
  /** Where it last happened, if that was more than once. */
  readonly latest?: number;
  readonly how: string;
  readonly grant?: string;
}

function receiptsOf({ sql }: AuditIndex, person: string, head: number): ReceiptRow[] {
  const text = `${selectReceipts} WHERE receipts.key IN (
                  SELECT key FROM receipts JOIN profile_terms USING (profile) WHERE term = :term
                  UNION SELECT receipt FROM receipt_terms WHERE term = :term
                ) AND kind NOT IN ('capability_call', 'use', 'lease') AND first <= :head ORDER BY receipts.key`;
  return sql.rows(text, { term: term("person", person), head });
}

/** What disabled people knew, and what others received that the files no longer let them get. */
export function* lossesOfPeople(index: AuditIndex, { head, moment }: Period): Generator<Loss> {
  const { sql, files } = index;
  const offboardings = offboardingsAt(index, head);
  for (const person of sql.values<string>("SELECT handle FROM people WHERE added <= ?", head)) {
    const [holder, receipts, position] = [{ person }, receiptsOf(index, person, head), offboardings.get(person)];
    if (position !== undefined) {
      const left = { holder, position, how: "was disabled" };
      for (const version of receipts) yield { version, knew: "was handed", ...left };
      for (const version of storedBy(index, holder, { first: 0, last: head })) yield { version, knew: "set", ...left };
    } else if (receipts.length > 0) {
      // Nothing is known of an issuer's groups between sign-ins, so the last one stands.
      const last = credentialsOfPerson(sql, person).findLast(
        ({ issued, identity }) => issued <= head && identity?.issuer,
      );
      const reach = new Reach().add(files.declaredAt(head), [last?.identity ?? holder], moment);
      const held = receipts.filter(({ profile }) => profile !== nobody);
      const stillOpen = new Set(
        held.filter((receipt) => reach.includes(holdingOf(receipt))).map(({ name, scope }) => `${name} ${scope}`),
      );
      for (const version of held.filter(({ name, scope }) => !stillOpen.has(`${name} ${scope}`))) {
        yield { version, holder, knew: "was handed", position: version.first, how: "no longer has access to it" };
      }
    }
  }
}
