import * as z from "zod";
import type { RetainedKind } from "../../events/retention.js";
import { parseDuration } from "../durations.js";
import { onlyKeys } from "../yaml-shapes.js";
import { optional } from "./shapes.js";

/** In seconds. A kind that has none is kept for ever. */
export type Retention = Readonly<Partial<Record<RetainedKind, number | undefined>>>;

const daySeconds = 86_400;
const retentionDaysMax = 36_500;
const units = [
  ["day", daySeconds],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Spelt out, so that nobody takes `6m` for six months. */
export function retentionInWords(seconds: number): string {
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return `${(seconds / size).toLocaleString("en")} ${unit}${seconds === size ? "" : "s"}`;
}

export function isBrief(seconds: number): boolean {
  return seconds < daySeconds;
}

// A bare number is seconds elsewhere. Here it is refused, since whoever writes 90 means days, and 0 may mean for ever.
const error = `must be forever, or a duration with its unit such as 90d, from 1s to ${retentionDaysMax}d`;
const period = optional(
  z.preprocess(
    (given) => (given === "forever" ? undefined : given),
    z
      .string(error)
      .transform((text) => (parseDuration(text) ?? 0) / 1000)
      .pipe(
        z
          .int(error)
          .min(1, error)
          .max(retentionDaysMax * daySeconds, error),
      )
      .optional(),
  ),
);

export const retention: z.ZodType<Retention> = z.preprocess(
  (given) => given || {},
  z.strictObject(
    { messages: period, notebooks: period, evidence: period },
    onlyKeys("messages, notebooks and evidence"),
  ),
);
