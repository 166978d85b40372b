import { toText } from "../coerce.js";
import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost, type Meter } from "../meter.js";
import type { Context } from "../rule.js";
import { type FunctionTable, integerArgument, textArgument } from "./arguments.js";

function joined(items: Json[], separator: string, meter: Meter): string {
  meter.spend(items.length);
  const texts = items.map((item) => toText(item, meter));
  const length = texts.reduce((sum, text) => sum + text.length + separator.length, 0);
  meter.reserveText(length, cost.characterCopied);
  return texts.join(separator);
}

function join([items, separator]: Json[], { meter }: Context): string {
  if (!Array.isArray(items)) throw new RuleError("expected an array");
  return joined(items, textArgument(separator, meter), meter);
}

function split(args: Json[], { meter }: Context): string[] {
  const text = textArgument(args[0], meter, cost.characterParsed);
  const separator = textArgument(args[1], meter);
  return separator === "" ? [...text] : text.split(separator);
}

function substr(args: Json[], { meter }: Context): string {
  const bytes = Buffer.from(textArgument(args[0], meter, cost.characterEncoded));
  const start = integerArgument(args[1], meter);
  const end = integerArgument(args[2], meter);
  if (start < 0 || end < start || end > bytes.length) throw new RuleError("the range is outside the text");
  return bytes.toString("utf8", start, end);
}

function repeat(args: Json[], { meter }: Context): string {
  const text = textArgument(args[0], meter);
  const count = integerArgument(args[1], meter);
  if (count < 0) throw new RuleError("the count is negative");
  meter.reserveText(text.length * count, cost.characterCopied);
  return text.repeat(count);
}

function pad(args: Json[], { meter }: Context): string {
  const text = textArgument(args[0], meter, cost.characterParsed);
  const width = integerArgument(args[1], meter);
  const fill = [...textArgument(args[2], meter, cost.characterParsed)];
  if (fill.length === 0) throw new RuleError("the fill is empty");
  const missing = Math.max(0, Math.abs(width) - [...text].length);
  meter.reserveText(text.length + missing, cost.characterCopied);
  const padding = fill.join("").repeat(missing / fill.length) + fill.slice(0, missing % fill.length).join("");
  return width < 0 ? text + padding : padding + text;
}

export const strings = {
  concat: { arity: [0, Infinity], call: (args, { meter }) => joined(args, "", meter) },
  split: { arity: [2, 2], call: split },
  join: { arity: [2, 2], call: join },
  substr: { arity: [3, 3], call: substr },
  repeat: { arity: [2, 2], call: repeat },
  pad: { arity: [3, 3], call: pad },
} satisfies FunctionTable;
