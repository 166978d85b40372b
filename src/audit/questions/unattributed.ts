import { isGrantStack } from "../../commands/grants/grant-rules.js";
import type { ExposureAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { valuesOf } from "../index/postings.js";
import type { PositionRange } from "../index/segments.js";
import { groupedByVersion } from "./rotation.js";

/** Version 0.1.0 did not record whose request a `_grant` rule was judging, so any suspect may be behind such a use. */
export function unattributedUses(index: AuditIndex, range: PositionRange): ExposureAnswer["warnings"] {
  const keys = new Set(
    index.sql
      .rows<ReceiptRow>(`${selectReceipts} WHERE kind = 'rule_use'`)
      .filter(
        ({ route, hands }) =>
          isGrantStack(JSON.parse(route).stack) && valuesOf("grant", JSON.parse(hands)).length === 0,
      )
      .map(({ key }) => key),
  );
  if (keys.size === 0) return [];
  return groupedByVersion(index.handovers.tally(range, (receipt) => keys.has(receipt))).map(
    ([{ name, scope, version }]) => ({
      secret: name,
      scope,
      version,
      kind: "unattributed",
      message: `a _grant rule used ${name} v${version}, and the ledger does not say whose request it was judging`,
    }),
  );
}
