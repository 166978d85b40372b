import { parseDuration } from "../stacks/durations.js";

export { parseDuration };

export const dayMs = 86_400_000;
const textCharactersMax = 64;

export type Edge = "start" | "end" | "as of";

const plainDate = /^\d{4}-\d\d-\d\d$/;
const dateAndTime =
  /^(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):[0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/i;

/**
 * Epoch milliseconds of an RFC 3339 time, a plain date, `now`, or an age such as `2h`. A date or time stands for its
 * whole last unit (a day, a minute, a second), and `edge` picks that unit's first or last millisecond. "As of" a time
 * is its end, but as of a plain date is that day's start. A time with no zone is ambiguous, and so undefined.
 */
export function parseTime(text: string, edge: Edge, now: number): number | undefined {
  const trimmed = text.trim();
  if (trimmed.toLowerCase() === "now") return now;
  if (plainDate.test(trimmed)) {
    const start = startOfDay(trimmed);
    return start !== undefined && edge === "end" ? start + dayMs - 1 : start;
  }
  const age = parseDuration(trimmed);
  if (age === undefined) return parseDateAndTime(trimmed, edge);
  return Number.isNaN(new Date(now - age).getTime()) ? undefined : now - age;
}

/** `date`, `git log` and databases also write a zone as `+0200`, `+02` or `UTC`, after a space, and a decimal comma. */
function inRfc3339(text: string): string {
  if (text.length > textCharactersMax) return text;
  const withColon = (_zone: string, hours: string, minutes = "00"): string => `${hours}:${minutes}`;
  return text
    .replace(",", ".")
    .replace(/ ?(UTC|GMT|Z)$/i, "Z")
    .replace(/ ?([+-]\d\d)(?::?(\d\d))?$/, withColon);
}

function parseDateAndTime(text: string, edge: Edge): number | undefined {
  const [, date, hourAndMinute, second, fraction = "", zone = ""] = dateAndTime.exec(inRfc3339(text)) ?? [];
  if (date === undefined || startOfDay(date) === undefined) return undefined;
  const [unwrittenSecond, unwrittenDigit] = edge === "start" ? ["00", "0"] : ["59", "9"];
  const seconds = `${second ?? unwrittenSecond}.${fraction.padEnd(3, unwrittenDigit).slice(0, 3)}`;
  return Date.parse(`${date}T${hourAndMinute}:${seconds}${zone.toUpperCase()}`);
}

function startOfDay(date: string): number | undefined {
  const start = Date.parse(`${date}T00:00:00Z`);
  // Date.parse takes February 30 for a day in March.
  return !Number.isNaN(start) && new Date(start).toISOString().startsWith(date) ? start : undefined;
}
