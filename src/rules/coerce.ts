import type { Json } from "./json.js";
import { cost, type Meter } from "./meter.js";
import { jsonPieces } from "./sliced-json.js";
import { atOnce, type Sliced } from "./slices.js";

const decimal = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const numeralCharactersMax = 400;

export function* writingJson(value: Json, meter: Meter): Sliced<string> {
  meter.spend((yield* meter.admitting(value)) * cost.characterParsed);
  let text = "";
  for (const piece of jsonPieces(value)) {
    if (text !== "") yield;
    text += piece;
  }
  return text;
}

export function toText(value: Json | undefined, meter: Meter): string {
  if (typeof value === "string") return value;
  return value === undefined || value === null ? "" : atOnce(writingJson(value, meter));
}

export function toBoolean(value: Json | undefined): boolean {
  if (typeof value === "number") return value !== 0;
  return value === true || value === "true" || value === "t" || value === "1";
}

/** A number as it is, a numeric string parsed, and nothing for any other value. */
export function toNumber(value: Json | undefined, meter: Meter): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || value.length > numeralCharactersMax) return undefined;
  meter.spend(value.length * cost.characterParsed);
  const numeral = value.trim();
  return decimal.test(numeral) ? Number(numeral) : undefined;
}
