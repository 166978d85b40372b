import { toNumber } from "../coerce.js";
import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost, type Meter } from "../meter.js";
import type { Context } from "../rule.js";
import type { Sliced } from "../slices.js";

export interface RuleFunction {
  /** The fewest and the most arguments. */
  arity: readonly [number, number];
  /** One whose work can be long answers that work, and `calling` does it. */
  call: (args: Json[], context: Context) => Json | Sliced<Json>;
  /** Slow one-time work, done at compile time from the arguments that are literals. */
  prepare?: (literals: (Json | undefined)[]) => void;
}

export type FunctionTable = Record<string, RuleFunction>;

export function* calling({ call }: RuleFunction, args: Json[], context: Context): Sliced<Json> {
  const answer = call(args, context);
  const isWork = typeof answer === "object" && answer !== null && !Array.isArray(answer) && Symbol.iterator in answer;
  return isWork ? yield* answer as Sliced<Json> : (answer as Json);
}

/** Charges for reading the text, at `stepsEach` a character. */
export function textArgument(value: Json | undefined, meter: Meter, stepsEach: number = cost.characterCopied): string {
  if (value === undefined || value === null) throw new RuleError("expected text, but the value is missing");
  if (typeof value === "object") throw new RuleError("expected text, but got an object or array");
  const text = String(value);
  meter.reserveText(text.length, stepsEach);
  return text;
}

export function numberArgument(value: Json | undefined, meter: Meter): number {
  const number = toNumber(value, meter);
  if (number === undefined) throw new RuleError("expected a number");
  return number;
}

export function integerArgument(value: Json | undefined, meter: Meter): number {
  const number = numberArgument(value, meter);
  if (!Number.isSafeInteger(number)) throw new RuleError("expected a whole number");
  return number;
}
