import { toText, writingJson } from "../coerce.js";
import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost, type Meter } from "../meter.js";
import type { Context } from "../rule.js";
import type { Sliced } from "../slices.js";
import { type FunctionTable, integerArgument, textArgument } from "./arguments.js";

const textsPerJoin = 10_000;

function* joined(items: Json[], separator: string, meter: Meter): Sliced<string> {
  meter.spend(items.length);
  const groups: string[][] = [];
  let length = 0;
  for (const [index, item] of items.entries()) {
    if (index % textsPerJoin === 0 && groups.push([]) > 1) yield;
    if (meter.sliceIsDue()) yield;
    const text = typeof item === "object" && item !== null ? yield* writingJson(item, meter) : toText(item, meter);
    groups.at(-1)?.push(text);
    length += text.length + separator.length;
  }
  meter.reserveText(length, cost.characterCopied);
  const parts: string[] = [];
  for (const group of groups) if (parts.push(group.join(separator)) < groups.length) yield;
  return parts.join(separator);
}

function join([items, separator]: Json[], { meter }: Context): Sliced<string> {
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
