import { type Json, type JsonObject, putField } from "./json.js";
import type { Sliced } from "./slices.js";

/** This much of any JSON takes a few milliseconds at most to parse or to write. */
export const jsonSliceCharacters = 32 * 1024;
/** Far past what any caller accepts. It bounds the memory of a text that only opens brackets. */
const levelsMax = 100_000;
const valuesPerSlice = 2000;
const longTextCharacters = 256;

/** An array or object whose closing bracket has not come yet. Places are offsets into the text. */
interface Open {
  readonly start: number;
  /** Where its members that are not parsed yet begin, and where the last of them does. */
  unparsed: number;
  lastMember: number;
  parsed?: Json[] | JsonObject;
  /** Its last member, if that was large and so has been parsed already. */
  large?: { readonly value: Json; readonly start: number; readonly end: number } | undefined;
}

export interface JsonLimits {
  /** Keys and values, in all. */
  readonly partsMax?: number;
  /** One string is never cut. */
  readonly stringCharactersMax?: number;
}

function endOfString(text: string, start: number, charactersMax: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    if (end - start > charactersMax) throw new RangeError("a string is too long");
    let escapes = 0;
    while (text[end - escapes - 1] === "\\") escapes += 1;
    if (escapes % 2 === 0) return end;
  }
  return text.length;
}

/** Parses the members up to the comma or bracket at `end`. A large one is stood in for by a zero. */
function takeMembers(text: string, open: Open, end: number): void {
  const { start, unparsed, lastMember, large, parsed } = open;
  const isArray = text[start] === "[";
  const closing = text[end] === "," ? (isArray ? "]" : "}") : text[end];
  const from = (first: number): Json[] | JsonObject => {
    const members = large
      ? `${text.slice(first, large.start)} 0 ${text.slice(large.end, end)}`
      : text.slice(first, end);
    if (members.trim() === "" && (parsed || text[end] === ",")) throw new SyntaxError("a member is missing");
    return JSON.parse(text[start] + members + closing);
  };
  const members = from(unparsed);
  const last = large && (Array.isArray(members) ? members.length - 1 : Object.keys(from(lastMember))[0]);
  if (large) putField(members as JsonObject, last ?? "", large.value);
  if (parsed === undefined) open.parsed = members;
  else if (Array.isArray(parsed)) for (const item of members as Json[]) parsed.push(item);
  else for (const [key, value] of Object.entries(members)) putField(parsed, key, value);
  open.unparsed = end + 1;
  open.large = undefined;
}

/**
 * `JSON.parse`, which is given a long text a slice at a time: this only finds the commas at which to cut.
 * It throws a RangeError if the text is nested too deeply, or is past a limit.
 */
export function* parsingJson(text: string, limits: JsonLimits = {}): Sliced<Json> {
  const { partsMax = text.length, stringCharactersMax = text.length } = limits;
  if (text.length <= jsonSliceCharacters) return JSON.parse(text);
  const opened: Open[] = [];
  let [parts, yieldedAt] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    if (at - yieldedAt > jsonSliceCharacters) {
      yieldedAt = at;
      yield;
    }
    const character = text[at];
    if (character === '"') at = endOfString(text, at, stringCharactersMax);
    else if (character === ":") parts += 1;
    else if (character === "[" || character === "{") {
      parts += 1;
      opened.push({ start: at, unparsed: at + 1, lastMember: at + 1 });
    } else if (character === "," || character === "]" || character === "}") {
      const open = character === "," ? opened.at(-1) : opened.pop();
      if (open === undefined) throw new SyntaxError("a bracket is missing");
      if (character === ",") {
        parts += 1;
        if (open.large || at - open.unparsed > jsonSliceCharacters) takeMembers(text, open, at);
        open.lastMember = at + 1;
      } else if (at - open.start > jsonSliceCharacters || opened.length === 0) {
        takeMembers(text, open, at);
        const [parent, value] = [opened.at(-1), open.parsed ?? null];
        // Only white space may lie around the whole.
        if (parent === undefined) return JSON.parse(`${text.slice(0, open.start)} 0 ${text.slice(at + 1)}`) || value;
        if (parent.large) throw new SyntaxError("a comma is missing");
        parent.large = { value, start: open.start, end: at + 1 };
      }
    }
    if (parts > partsMax || opened.length > levelsMax) throw new RangeError("the JSON is too large");
  }
  if (opened.length > 0) throw new SyntaxError("a bracket is missing");
  return JSON.parse(text);
}

/** What is left of `room` after the values in this one. It stops counting below zero. */
function roomAfter(value: unknown, room: number): number {
  if (typeof value === "string") return room - 1 - value.length / longTextCharacters;
  let left = room - 1;
  if (typeof value !== "object" || value === null) return left;
  for (const part of Array.isArray(value) ? value : Object.values(value)) {
    if (left < 0) break;
    left = roomAfter(part, left);
  }
  return left;
}

export function fitsOneSlice(value: unknown): boolean {
  return typeof value !== "object" || roomAfter(value, valuesPerSlice) >= 0;
}

/** `JSON.stringify` of plain data, in pieces that are each quick to make. */
export function* jsonPieces(value: unknown): Generator<string> {
  if (fitsOneSlice(value)) return yield JSON.stringify(value) ?? "null";
  const keys = Array.isArray(value) ? undefined : Object.keys(value as object);
  const members = value as Record<string | number, unknown>;
  let [piece, comma] = [keys ? "{" : "[", ""];
  for (const key of keys ?? (value as unknown[]).keys()) {
    const member = members[key];
    if (keys && member === undefined) continue;
    piece += keys ? `${comma}${JSON.stringify(key)}:` : comma;
    comma = ",";
    const fits = fitsOneSlice(member);
    if (fits) piece += JSON.stringify(member) ?? "null";
    if (fits && piece.length < jsonSliceCharacters) continue;
    yield piece;
    piece = "";
    if (!fits) yield* jsonPieces(member);
  }
  yield piece + (keys ? "}" : "]");
}
