import * as z from "zod";

const shownCharactersMax = 64;

/** These keys of a `WITH` clause are the rule engine's, and mean nothing to the op. */
export const engineKeys: readonly string[] = ["into", "redact", "omit"];

/** Ops by their whole target, such as `txco://grant/put`, or by their scheme, such as `https://`. */
export type OpTable<Entry> = ReadonlyMap<string, Entry>;

/** What lint needs of each op: the schema of its `WITH` clause. */
export type KnownOps = OpTable<{ readonly params: z.ZodType }>;

/** The key in `table` of the op that a rule's `EXEC` names. */
export function opKey(table: OpTable<unknown>, target: string): string | undefined {
  const scheme = /^[\w+-]+:\/\/(?=.)/.exec(target)?.[0].toLowerCase();
  if (scheme === undefined) return undefined;
  return [target, scheme].find((key) => table.has(key));
}

export function describeUnknownOp(target: string): string {
  // The rest of an address may hold a password.
  const shown = /^(txco:\/\/[\w/-]*|[\w+-]+:\/\/)/.exec(target)?.[0].slice(0, shownCharactersMax);
  return shown === undefined ? "EXEC needs a scheme, such as txco://" : `there is no op ${shown}`;
}

/** The dotted `WITH` keys that an op with these params takes. */
export function optionsOf(params: z.ZodType): string[] {
  return [...keysOf(params), ...engineKeys];
}

function keysOf(schema: z.core.$ZodType): string[] {
  if (schema instanceof z.ZodPipe) return keysOf(schema.in);
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return keysOf(schema.unwrap());
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries<z.ZodType>(schema.shape).flatMap(([key, field]) => {
    const below = keysOf(field);
    return below.length === 0 ? [key] : below.map((inner) => `${key}.${inner}`);
  });
}
