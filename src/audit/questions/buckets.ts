import { isoTime } from "../../commands/decision.js";
import { dayMs, parseTime } from "../../system/time.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { Buckets } from "../views.js";
import { type Period, periodOf, type When } from "./when.js";

const bucketsMax = 120;
const widthsMs = [1, 5, 15, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200].map((seconds) => seconds * 1000);

export interface Bucketed extends Period {
  readonly buckets: Buckets;
  /** When the period itself begins and ends, inside the first bucket and the last. */
  readonly times: { readonly from: string; readonly to: string };
  /** The bucket of a position of the period. */
  bucketOf(position: number): number;
  zeros(): number[];
}

/** Cuts a period into equal spans of time that begin on round UTC times. */
export function bucketed(index: AuditIndex, when: Omit<When, "at">, now: number, narrowestMs: number): Bucketed {
  const { stamps } = index;
  const period = periodOf(index, when, now);
  const latest = Math.max(now, stamps.latest);
  const asked = when.to === undefined ? latest : parseTime(when.to, "end", now);
  const to = Math.max(0, Math.min(asked ?? stamps.timeOf(period.range.last), latest));
  const from = Math.max(0, Math.min(parseTime(when.from ?? "", "start", now) ?? stamps.timeOf(period.range.first), to));

  const narrowest = Math.max(narrowestMs, (to - from) / (bucketsMax - 1));
  const width = widthsMs.find((each) => each >= narrowest) ?? Math.ceil(narrowest / dayMs) * dayMs;
  const start = from - (from % width);
  const count = Math.floor((to - start) / width) + 1;
  const firsts = Array.from({ length: count }, (_, at) => stamps.firstAfter(start + at * width - 1) ?? index.size);
  let bucket = 0;
  return {
    ...period,
    buckets: { from: isoTime(start), seconds: width / 1000, count },
    times: { from: isoTime(from), to: isoTime(to) },
    bucketOf(position) {
      // Positions mostly come in order, so the search goes on from the last answer.
      if (position < (firsts[bucket] as number)) bucket = 0;
      while (position >= (firsts[bucket + 1] ?? Number.POSITIVE_INFINITY)) bucket += 1;
      return bucket;
    },
    zeros: () => new Array(count).fill(0),
  };
}

export function increment(counts: number[], at: number, by = 1): void {
  counts[at] = (counts[at] ?? 0) + by;
}
