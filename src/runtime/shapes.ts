import * as z from "zod";

/** RFC 3339 in UTC, in whole seconds. */
export const timestamp = z.string().meta({ format: "date-time" });

export function seconds(time: string | number): string;
export function seconds(time: string | number | undefined): string | undefined;
export function seconds(time: string | number | undefined): string | undefined {
  return time === undefined ? undefined : `${new Date(time).toISOString().slice(0, 19)}Z`;
}

/** One name or a list of them. Repeats collapse. */
export function oneOrMore(item: z.ZodString, max: number): z.ZodType<string[], string | string[]> {
  const error = `must be one name or a list of 1 to ${max}`;
  return z
    .union([z.string().transform((one) => [one]), z.array(z.string())], { error })
    .transform((names) => [...new Set(names)])
    .refine((names) => names.length >= 1 && names.length <= max, { error, abort: true })
    .pipe(z.array(item));
}

export const positiveWhole = z
  .int({ error: "must be a whole number of 1 or more" })
  .min(1, { error: "must be 1 or more" });

export const noParams = z.strictObject({});

export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ count: z.ZodNumber; items: z.ZodArray<Item> }> {
  return z.object({ count: z.number(), items: z.array(item) });
}

export function list<Item>(items: Item[]): { count: number; items: Item[] } {
  return { count: items.length, items };
}
