import { expect, test } from "vitest";
import { parseDuration, parseTime } from "../../src/system/time.ts";

const now = Date.parse("2026-12-25T16:00:00Z");

test.each([
  ["500ms", 500],
  ["5s", 5000],
  ["1h30m", 5_400_000],
  ["1.5h", 5_400_000],
  ["90d", 7_776_000_000],
  ["0", 0],
])("the duration %s is %i ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(["", "5", "-5s", "5M", "1h30", "h", "1e3s", "1.2.5s", "15ss", "99999999999999999d"])(
  "%j is no duration",
  (text) => {
    expect(parseDuration(text)).toBeUndefined();
  },
);

test.each([
  ["now", "start", "2026-12-25T16:00:00.000Z"],
  ["2h", "end", "2026-12-25T14:00:00.000Z"],
  ["2024-02-29", "start", "2024-02-29T00:00:00.000Z"],
  ["2024-02-29", "end", "2024-02-29T23:59:59.999Z"],
  ["2026-01-01T01:00:00.123456+02:00", "end", "2025-12-31T23:00:00.123Z"],
  ["2026-01-01T09:30Z", "end", "2026-01-01T09:30:59.999Z"],
  ["2026-01-01T09:30:57Z", "as of", "2026-01-01T09:30:57.999Z"],
  ["2026-01-01T09:30:57.7Z", "end", "2026-01-01T09:30:57.799Z"],
  ["2026-01-01", "as of", "2026-01-01T00:00:00.000Z"],
  ["2026-01-01 09:30z", "start", "2026-01-01T09:30:00.000Z"],
])("%s as the %s is %s", (text, edge, expected) => {
  expect(new Date(parseTime(text, edge, now)).toISOString()).toBe(expected);
});

test.each([
  "2026-02-29",
  "2026-13-01",
  "2026-04-31T00:00:00Z",
  "2026-01-01T24:00:00Z",
  "2026-01-01T09:00:00",
  "01/02/2026",
  "2026",
  "104000000d",
])("%s is impossible or ambiguous", (text) => expect(parseTime(text, "start", now)).toBeUndefined());
