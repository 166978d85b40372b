import * as z from "zod";
import { text } from "../events/names.js";

/** Text for a person to read, of at most `bytesMax` bytes. */
export function description(bytesMax: number): z.ZodType<string | null | undefined> {
  return z.string("must be text; put it in quotes").trim().pipe(text(bytesMax)).nullish();
}

/** The message for a mapping with just these keys, whether it has another or is no mapping. */
export function onlyKeys(keys: string): { error: (issue: { code?: string }) => string } {
  return {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `the keys here are ${keys}`
        : `must hold "key: value" lines; the keys are ${keys}`,
  };
}
