import * as z from "zod";
import type { JsonObject } from "../rules/index.js";

/** Well inside what a rule's values may have, and so what can be copied, sealed and printed. */
const inputLevelsMax = 100;

function fitsLevels(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return (
    levels > 0 && (Array.isArray(value) ? value : Object.values(value)).every((part) => fitsLevels(part, levels - 1))
  );
}

const shallow = (value: unknown): boolean => fitsLevels(value, inputLevelsMax);
const tooDeep = { error: `must be nested at most ${inputLevelsMax} deep` };

/** Any JSON value that a rule will be given. */
export const outsideValue = z.unknown().refine(shallow, tooDeep);

/** The JSON object that a caller gives a run. It must come from `JSON.parse`. */
export const outsideInput = z
  .record(z.string(), z.unknown(), { error: 'must be a JSON object, such as {"id": "42"}' })
  .refine(shallow, tooDeep)
  .nullish()
  .transform((input) => (input ?? {}) as JsonObject);
