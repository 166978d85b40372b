import type { Hands } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { nobody, type Receipt } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { valuesOf } from "../index/postings.js";

/** Who had a hand in these hand-overs, besides the principals that were handed them. */
export function handsIn({ profiles }: AuditIndex, receipts: readonly Receipt[]): Hands {
  const ofReceipt = ({ profile, hands }: Receipt): readonly string[] => [
    ...(profile === nobody ? [] : profiles.get(profile).hands),
    ...JSON.parse(hands),
  ];
  const terms = union(receipts.flatMap(ofReceipt));
  return {
    credentials: valuesOf("credential", terms),
    rules: valuesOf("rule", terms),
    callers: valuesOf("principal", terms),
  };
}
