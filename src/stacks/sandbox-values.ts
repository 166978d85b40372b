import * as z from "zod";
import { holdsEmail, text } from "../events/names.js";

const valuesMax = 1024;
const valueBytesMax = 64 * 1024;
/** Aliases could make the values much larger than their file. */
const totalBytesMax = 256 * 1024;

const passwordInUrl = /:\/\/[^\s/:@]*:[^\s/@]+@/;

const value = z
  .string("must be text; put it in quotes")
  .pipe(text(valueBytesMax))
  .refine((typed) => !/[\0\p{Cs}]/u.test(typed), "holds a NUL or half a character, which no variable can")
  .refine(
    (typed) => !passwordInUrl.test(typed),
    "is a URL with a password, which the ledger would keep for good; store it as a secret, and name it under env",
  );

/** The `values` of a sandbox file. */
export function valuesShape(variable: z.ZodString): z.ZodType<Record<string, string>> {
  return z
    .record(variable, value, "must hold indented lines such as `LOG_LEVEL: info`")
    .refine((all) => Object.keys(all).length <= valuesMax, `must set at most ${valuesMax} variables`)
    .refine(
      (all) => Buffer.byteLength(Object.values(all).join("")) <= totalBytesMax,
      `must be at most ${totalBytesMax} bytes in all`,
    );
}

/** Why a value, which is allowed, may not be what its author meant. */
export function doubtAbout(typed: string): string | undefined {
  if (/^secret:\w+$/.test(typed)) return "is set to this very text; to fill it with the secret, move it under env";
  if (!holdsEmail(typed)) return undefined;
  return "holds an email address, which the ledger keeps for good; if it is a person's, store it as a secret";
}
