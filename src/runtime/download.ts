import { z } from "zod";
import type { Op } from "./op.js";

const download = z.custom<{ headers?: Record<string, string>; lines: AsyncIterable<string> }>();

/** An op whose answer is JSON Lines, made no faster than they are read. */
export type Download<Params extends z.ZodType = z.ZodType> = Op<Params, typeof download>;

export function defineDownload<Params extends z.ZodType>(op: Omit<Download<Params>, "result">): Download<Params> {
  return { ...op, result: download };
}
