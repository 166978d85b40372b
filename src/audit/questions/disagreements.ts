import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import { disagreementInWords } from "../story/proof.js";
import type { Found } from "./found.js";
import type { Period } from "./when.js";

/** A fork or a rollback is a lasting state: only a restore before the period, with its new origin, leaves it behind. */
export function witnessDisagreements({ sql, postings }: AuditIndex, { range, head }: Period): Found[] {
  const text = "SELECT position, json FROM disagreements WHERE position <= ?";
  const all = sql.rows<{ position: number; json: string }>(text, head);
  if (all.length === 0) return [];
  const before = { first: 0, last: range.first - 1 };
  const [restored = -1] = postings.matching([term("type", "LedgerRestored")], before, true);
  return all
    .filter(({ position }) => position > restored)
    .map(({ position, json }) => ({
      kind: "witness_disagreed",
      position,
      message: disagreementInWords(JSON.parse(json)),
    }));
}
