import type { SealedRef } from "../../events/fields.js";
import type { LedgerEvent } from "../../events/index.js";
import { type Erasure, erasedBy } from "../../projections/retention.js";
import type { RecordedDecision } from "./walk.js";

export const outOfReach = "the sealed evidence that its rules read is out of reach";

export function whyErased({ at, position }: Erasure): string {
  return `the evidence that its rules read was erased on ${at.slice(0, 10)}, past its retention (@${position})`;
}

/** The request's evidence, if it has some that cannot be read. */
export function missingEvidence(
  { evidence }: RecordedDecision,
  { data }: LedgerEvent<"RequestDecided">,
): SealedRef | undefined {
  const sealed = data.rules?.evidence;
  return sealed && !evidence.get(sealed.id) ? sealed : undefined;
}

/** A walk meets a decision before the erasure of its evidence, so the findings that are listed wait here for the reason. */
export class AwaitedErasures {
  readonly #waiting = new Map<string, ((why: string) => void)[]>();

  wait({ id }: SealedRef, tell: (why: string) => void): void {
    this.#waiting.set(id, [...(this.#waiting.get(id) ?? []), tell]);
  }

  erased(event: LedgerEvent): void {
    for (const id of erasedBy(event)) for (const tell of this.#waiting.get(id) ?? []) tell(whyErased(event));
  }
}
