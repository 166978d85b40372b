import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost } from "../meter.js";
import type { Context } from "../rule.js";
import { type FunctionTable, integerArgument, textArgument } from "./arguments.js";

const minuteMs = 60_000;
const dayMs = 24 * 60 * minuteMs;

/** Keyed in lower case, so that it holds at most one entry for each zone that exists. */
const offsetFormats = new Map<string, Intl.DateTimeFormat>();

function offsetFormat(zone: string): Intl.DateTimeFormat | undefined {
  const timeZone = zone.toLowerCase();
  try {
    const format =
      offsetFormats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
    offsetFormats.set(timeZone, format);
    return format;
  } catch {
    return undefined;
  }
}

function offsetMs(format: Intl.DateTimeFormat, instant: number): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(instant)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * minuteMs;
}

function tz([zone, unit, hourGiven, minuteGiven = 0]: Json[], { meter, now }: Context): number {
  meter.spend(cost.timeZone);
  const format = offsetFormat(textArgument(zone, meter, cost.characterParsed));
  if (!format) throw new RuleError('unknown time zone; use a name such as "Europe/Paris"');
  if (unit !== "hour" && unit !== "minute") throw new RuleError('the unit must be "hour" or "minute"');
  const hour = integerArgument(hourGiven, meter);
  const minute = integerArgument(minuteGiven, meter);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59) throw new RuleError("the time is outside 0:00 to 23:59");
  const instant = now();
  const offsetNow = offsetMs(format, instant);
  const wallClock = Math.floor((instant + offsetNow) / dayMs) * dayMs + (hour * 60 + minute) * minuteMs;
  // The clocks may change today, between now and the time asked for.
  const guess = wallClock - offsetMs(format, wallClock - offsetNow);
  const utc = new Date(wallClock - offsetMs(format, guess));
  return unit === "hour" ? utc.getUTCHours() : utc.getUTCMinutes();
}

function currentTime([format = "unix"]: Json[], { now }: Context): Json {
  switch (format) {
    case "unix":
      return Math.floor(now() / 1000);
    case "millis":
      return now();
    case "nanos":
      return now() * 1e6;
    case "rfc3339":
    case "iso8601":
      return `${new Date(now()).toISOString().slice(0, -5)}Z`;
    default:
      throw new RuleError('the format must be "unix", "millis", "nanos", "rfc3339" or "iso8601"');
  }
}

export const time = {
  now: { arity: [0, 1], call: currentTime },
  uuid: { arity: [0, 0], call: (_args, { uuid }) => uuid() },
  tz: { arity: [3, 4], call: tz, prepare: ([zone]) => offsetFormat(typeof zone === "string" ? zone : "UTC") },
} satisfies FunctionTable;
