import type * as z from "zod";

/** Undefined unless the text is JSON of this shape. The parser's own message is dropped, since it quotes the text. */
export function parseJsonAs<Value>(shape: z.ZodType<Value>, text: string): Value | undefined {
  try {
    return shape.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
