import * as z from "zod";
import { capabilityName, idOf, principalName, runName, secretName, sourceName, stackName } from "../../events/names.js";
import { unusedDaysDefault } from "../questions/findings.js";

const time = z.string().max(64);
const forms = "RFC 3339, a plain date, now, an age such as 2h, or @POSITION";

export const from = time.optional().describe(`The period's start: ${forms}`);
export const to = time.optional().describe(`The period's end, included: ${forms}`);
export const at = time.optional().describe(`Answer as the ledger stood then: ${forms}`);

export const secret = secretName.optional();
export const capability = capabilityName.optional();
export const lease = sourceName.optional().describe("The leases of the source of this name, in any stack");
export const principal = principalName.optional();
export const run = runName.optional();
export const grant = idOf("rgr").optional();
export const credential = idOf("tok").optional();
export const person = z.string().max(320).optional().describe("A handle or an email. Only the handle is recorded");
export const stack = stackName.optional().describe("A stack, with its slots");
export const rule = z.string().min(1).max(1024).optional().describe("A rule, as STACK/FILE");

const unusedDaysMax = 36_500;
export const unusedDays = z.int().min(0).max(unusedDaysMax).default(unusedDaysDefault);

export const cursor = z
  .string()
  .regex(/^\d{1,15}(-\d{1,15}){1,2}$/, { error: "must be the `next` of an earlier answer" })
  .optional()
  .describe("The `next` of the page before, whose other params must be repeated");

export function limit(max: number): z.ZodDefault<z.ZodInt> {
  return z.int().min(1).max(max).default(max).describe("How many items a page holds");
}

export function givenCount(...values: readonly unknown[]): number {
  return values.filter((value) => value !== undefined).length;
}
