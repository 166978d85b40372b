import type { OpResult } from "../../server/api.js";
import { printLine } from "../io/output.js";

export type Traced = OpResult<"audit/trace">["items"][number];

const idEndChars = 6;
/** Past this many, ids are given whole again, so a follower's memory stays small. */
const rememberedIdsMax = 1000;
const positionChars = 8;
const storyCharsMin = 40;
/** Quoted text is matched only to be passed over: a user's own words are never changed. */
const quoteOrId = /"(?:[^"\\]|\\.)*"|(?<=^|\s)([a-z]+_)[0-9a-z]{29}\b/g;

/** Gives each id whole the first time, and from then on by its end. */
function idShortener(): (story: string) => string {
  const wholeIds = new Map<string, string>();
  const shorten = (found: string, prefix: string | undefined): string => {
    if (prefix === undefined) return found;
    const short = `${prefix}…${found.slice(-idEndChars)}`;
    if (wholeIds.get(short) === found) return short;
    if (wholeIds.size >= rememberedIdsMax) wholeIds.clear();
    wholeIds.set(short, found);
    return found;
  };
  return (story) => story.replace(quoteOrId, shorten);
}

/** Breaks at spaces. A word that is longer than a line stays whole, so that it can be copied. */
function wrapped(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const line = lines.at(-1);
    if (line === undefined || line.length + 1 + word.length > width) lines.push(word);
    else lines[lines.length - 1] = `${line} ${word}`;
  }
  return lines;
}

/** An apply stores each file in an event of its own, which changes nothing until the stacks are activated. */
export async function* withFilesCounted(events: AsyncIterable<Traced>): AsyncGenerator<Traced> {
  let first: Traced | undefined;
  let count = 0;
  const counted = (event: Traced): Traced =>
    count === 1 ? event : { ...event, story: `stack files were stored, in ${count} events from here` };
  for await (const event of events) {
    const storesFile = event.type === "StackFileStored";
    if (first !== undefined && !(storesFile && event.rid === first.rid)) {
      yield counted(first);
      [first, count] = [undefined, 0];
    }
    if (storesFile) [first, count] = [first ?? event, count + 1];
    else yield event;
  }
  if (first !== undefined) yield counted(first);
}

/** A paragraph for each request: its time and id, then its events by position. `columns` is the terminal's width. */
export async function* storyLines(events: AsyncIterable<Traced>, columns = Infinity): AsyncGenerator<string> {
  const shortened = idShortener();
  let lastHeading: string | undefined;
  for await (const { at, rid, position, story } of events) {
    const heading = `${at.replace(/\.\d+/, "")}  ${rid}`;
    if (heading !== lastHeading) yield heading;
    lastHeading = heading;
    const margin = `${`@${position}`.padStart(positionChars)}  `;
    const lines = wrapped(shortened(story), Math.max(storyCharsMin, columns - margin.length));
    for (const [index, line] of lines.entries()) yield (index === 0 ? margin : " ".repeat(margin.length)) + line;
  }
  if (lastHeading === undefined) yield "No event fits.";
}

export async function printStory(events: AsyncIterable<Traced>): Promise<void> {
  for await (const line of storyLines(events, process.stdout.columns || undefined))
    if (!(await printLine(line))) return;
}
