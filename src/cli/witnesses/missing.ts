import type { WitnessReport } from "../../audit/proof/witness-report.js";
import { note } from "../session.js";

/** What was made is still good without them, so this only warns. */
export function warnOfMissing(what: string, witnesses: WitnessReport | undefined): void {
  for (const { name, why } of witnesses?.missing ?? [])
    note(`warning: the ${what} has no cosignature from ${name}: ${why}`);
}

/** The field to print with it, for a tenant that has witnesses. */
export function cosignedBy(witnesses: WitnessReport | undefined): { cosigned_by?: string[] } {
  return witnesses === undefined ? {} : { cosigned_by: witnesses.cosigned };
}
