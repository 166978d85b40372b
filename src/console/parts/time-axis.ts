import type { Buckets } from "#built/audit/views.js";
import { utc } from "../format.js";

const daySeconds = 86_400;

/** When a bucket begins, in epoch milliseconds. One past the last is when they all end. */
export function bucketStart({ from, seconds }: Buckets, bucket: number): number {
  return Date.parse(from) + bucket * seconds * 1000;
}

export function bucketLabel(buckets: Buckets, bucket: number): string {
  return utc(bucketStart(buckets, bucket)).slice(0, buckets.seconds < daySeconds ? 16 : 10);
}

/** As the API's `from` and `to`. */
export function bucketPeriod(buckets: Buckets, bucket: number): { from: string; to: string } {
  const iso = (time: number): string => new Date(time).toISOString();
  return { from: iso(bucketStart(buckets, bucket)), to: iso(bucketStart(buckets, bucket + 1) - 1) };
}
