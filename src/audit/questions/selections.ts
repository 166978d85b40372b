import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { PositionRange } from "../index/segments.js";
import { suspectsOf } from "./exposure.js";
import type { Subjects } from "./subjects.js";

/** The events behind a count or a list of another answer, so that a link from there leads to exactly those. */
export const selections = ["refusals", "exposure"] as const;
export type Selection = (typeof selections)[number];

const suspectKinds = ["run", "grant", "principal", "credential", "person", "rule", "secret", "lease", "stack"] as const;

/** The events that record a refusal. A refused request is left out, since its opening or call is refused too. */
export function refusalsIn({ postings }: AuditIndex, range: PositionRange): Set<number> {
  const refused = term("verdict", "refuse");
  const positions = new Set(postings.matching([refused], range));
  for (const step of postings.matching([refused, term("type", "RequestDecided")], range)) positions.delete(step);
  return positions;
}

/** The positions that are selected, and the subjects that are left to narrow them. */
export function select(
  index: AuditIndex,
  only: Selection,
  subjects: Subjects,
  range: PositionRange,
): { positions: Set<number>; others: Subjects } {
  if (only === "refusals") return { positions: refusalsIn(index, range), others: subjects };
  const kind = suspectKinds.find((each) => subjects[each] !== undefined);
  const { passes } = suspectsOf(index, kind === undefined ? {} : { [kind]: subjects[kind] });
  const positions = new Set<number>();
  index.handovers.scan(range, (position, ...handover) => {
    if (passes(...handover)) positions.add(position);
    return true;
  });
  return { positions, others: kind === undefined ? subjects : { ...subjects, [kind]: undefined } };
}
