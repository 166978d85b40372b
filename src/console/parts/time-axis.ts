import type { ActivityAnswer, Buckets } from "#built/audit/views.js";
import { utc } from "../format.js";

const daySeconds = 86_400;

/** When a bucket begins, in epoch milliseconds. One past the last is when they all end. */
export function bucketStart({ from, seconds }: Buckets, bucket: number): number {
  return Date.parse(from) + bucket * seconds * 1000;
}

export function bucketLabel(buckets: Buckets, bucket: number): string {
  return utc(bucketStart(buckets, bucket)).slice(0, buckets.seconds < 60 ? 19 : buckets.seconds < daySeconds ? 16 : 10);
}

/** What one bar counts, as the API's `from` and `to`. The first and last bars are cut to the period. */
export function barPeriod({ buckets, period }: ActivityAnswer, bar: number): { from: string; to: string } {
  const iso = (time: number): string => new Date(time).toISOString();
  return {
    from: bar === 0 ? period.from : iso(bucketStart(buckets, bar)),
    to: bar === buckets.count - 1 ? period.to : iso(bucketStart(buckets, bar + 1) - 1),
  };
}

export function barLabel(activity: ActivityAnswer, bar: number): string {
  const { buckets } = activity;
  const { from, to } = barPeriod(activity, bar);
  const whole = Date.parse(to) + 1 - Date.parse(from) === buckets.seconds * 1000;
  return whole ? bucketLabel(buckets, bar) : `${utc(from)} to ${utc(to)}`;
}
