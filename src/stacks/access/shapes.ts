import * as z from "zod";
import { claimCharsMax, claimsMax } from "../../events/identity/people.js";
import { groupName, holdsEmail, issuerName, personHandle, pullPolicy, secretName } from "../../events/names.js";
import { parseSeconds } from "../durations.js";
import { onlyKeys } from "../yaml-shapes.js";

// These files are read with every value as text, so that `0711` and `true` stay as they were typed.

export const entriesMax = 256;
const valuesPerClaimMax = 64;

/** A key with nothing after it is as good as absent. */
export function optional<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> {
  return z.preprocess((value) => (value === "" || value === null ? undefined : value), schema.optional());
}

/** A list, or its one item without the brackets. */
export function listOf<Item extends z.ZodType>(item: Item, max: number): z.ZodType<z.output<Item>[]> {
  const list = z.array(item).max(max, `must have at most ${max} items`);
  return z.preprocess((value) => (Array.isArray(value) ? value : value === "" || value == null ? [] : [value]), list);
}

export function mapOf<Value extends z.ZodType>(
  key: z.ZodString,
  value: Value,
  max: number,
  example: string,
): z.ZodType<Record<string, z.output<Value>>> {
  const map = z
    .record(key, value, `must hold indented lines such as \`${example}\``)
    .refine((all) => Object.keys(all).length <= max, `must have at most ${max} keys`);
  return z.preprocess((given) => given || {}, map);
}

export function wholeNumber(max: number): z.ZodType<number> {
  const error = `must be a whole number from 1 to ${max}`;
  return z.string(error).regex(/^\d+$/, error).transform(Number).pipe(z.number().min(1, error).max(max, error));
}

export function seconds(max: number): z.ZodType<number> {
  const error = `must be a duration such as 15m or 2h, of 1 to ${max} seconds`;
  return z.string(error).transform(parseSeconds).pipe(z.int(error).min(1, error).max(max, error));
}

export const policy = z.enum(pullPolicy.options, "must be none, reviewed or any");
export const policies = mapOf(secretName, policy, 4096, "NPM_TOKEN: reviewed");

const keptForGood =
  "holds an email, and these files are kept for good; add a person and name their handle, or match an id";

export const exactText = z
  .string("must be text, or a list of texts")
  .min(1, "is empty")
  .max(claimCharsMax, `must be at most ${claimCharsMax} characters`)
  .refine((text) => !holdsEmail(text), keptForGood);

const claimValue = exactText.refine((text) => !text.slice(0, -1).includes("*"), "may have a * only at its end");
export const claimKey = z
  .string()
  .max(128, "is at most 128 characters")
  .refine((name) => !/^\/?(user_)?email$/.test(name), "cannot be matched, since no email is recorded; match an id");

export interface Workload {
  readonly issuer: string;
  /** Each claim, or JSON Pointer, with the values that it may have. */
  readonly claims: Readonly<Record<string, readonly string[]>>;
}

/** The claims that narrow who a workload is: every token of an issuer has the same `iss` and `aud`. */
export function exactClaims({ claims }: Workload): string[] {
  const isExact = ([name, values]: [string, readonly string[]]): boolean =>
    !/^\/?(iss|aud)$/.test(name) && !values.some((value) => value.endsWith("*"));
  return Object.entries(claims)
    .filter(isExact)
    .map(([name]) => name.replace(/^\//, ""));
}

const workload = z
  .strictObject(
    {
      issuer: issuerName,
      claims: mapOf(
        claimKey,
        listOf(claimValue, valuesPerClaimMax).refine((all) => all.length > 0, "has no value"),
        claimsMax / 2,
        "ref: refs/heads/main",
      ),
    },
    onlyKeys("issuer and claims"),
  )
  .refine((given) => exactClaims(given).length > 0, {
    path: ["claims"],
    error: "need one exact claim besides iss and aud, or every token of the issuer would match; add an id",
  });

/** Someone whom a file names: it has exactly one of these. */
export interface Who {
  readonly person?: string | undefined;
  readonly group?: string | undefined;
  readonly workload?: Workload | undefined;
}

export const whoFields = {
  person: personHandle.optional(),
  group: groupName.optional(),
  workload: workload.optional(),
};

export function namingOne<Schema extends z.ZodType<Who>>(schema: Schema): Schema {
  const count = ({ person, group, workload }: Who): number => [person, group, workload].filter(Boolean).length;
  return schema.refine((given) => count(given) === 1, "must have exactly one of person, group and workload");
}

export const whoList = listOf(namingOne(z.strictObject(whoFields, onlyKeys("person, group and workload"))), entriesMax);
