import * as z from "zod";
import { text } from "../events/names.js";
import { description, onlyKeys } from "./yaml-shapes.js";

type Fields = Record<string, { description?: string; required?: boolean }>;

export interface Capability {
  name: string;
  description?: string;
  input: Fields;
  /** In words, or field by field. Nothing checks an answer against it. */
  output?: string | Fields;
  timeoutMs?: number;
  entry?: number;
}

const descriptionBytesMax = 4096;
const inputFieldsMax = 64;
const fieldNameBytesMax = 128;
const timeoutMsMax = 600_000;

const expectedTimeout = `must be a whole number of milliseconds from 1 to ${timeoutMsMax}, such as 5000`;
const expectedScope = "must be the number of a scope, such as 100";

/** People quote `"0100"` so that YAML does not take it for octal. */
function quotedOrNot(number: z.ZodNumber): z.ZodType<number | null | undefined> {
  const unquote = (value: unknown): unknown =>
    typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  return z.preprocess(unquote, number).nullish();
}

const field = z
  .strictObject(
    { description: description(descriptionBytesMax), required: z.boolean("must be true or false").nullish() },
    onlyKeys("description and required"),
  )
  .nullable()
  .transform((written) => ({
    ...(written?.description && { description: written.description }),
    ...(typeof written?.required === "boolean" && { required: written.required }),
  }));

const input = z
  .record(text(fieldNameBytesMax), field, "must hold indented lines such as `email: {required: true}`")
  .refine((fields) => Object.keys(fields).length <= inputFieldsMax, `must have at most ${inputFieldsMax} fields`);

const output = z.union(
  [z.string().trim().pipe(text(descriptionBytesMax)), input],
  `must be text of at most ${descriptionBytesMax} bytes, or fields as under input`,
);

export const capabilityFile: z.ZodType<Omit<Capability, "name">> = z
  .strictObject(
    {
      description: description(descriptionBytesMax),
      input: input.nullish(),
      output: output.nullish(),
      timeout: quotedOrNot(z.int(expectedTimeout).min(1, expectedTimeout).max(timeoutMsMax, expectedTimeout)),
      entry: quotedOrNot(z.int(expectedScope).min(0, expectedScope)),
    },
    onlyKeys("description, input, output, timeout and entry"),
  )
  .transform((file) => ({
    ...(file.description && { description: file.description }),
    input: file.input ?? {},
    ...(file.output && { output: file.output }),
    ...(typeof file.timeout === "number" && { timeoutMs: file.timeout }),
    ...(typeof file.entry === "number" && { entry: file.entry }),
  }));
