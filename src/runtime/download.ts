import * as z from "zod";
import type { Op } from "./op.js";

export interface Downloaded {
  readonly headers?: Record<string, string>;
  readonly lines: AsyncIterable<string>;
}

const download = z.custom<Downloaded>();

/** An op whose answer is JSON Lines, made no faster than they are read. */
export type Download<Params extends z.ZodType, Needs> = Op<Params, typeof download, Needs>;

export function defineDownload<Params extends z.ZodType, Needs>(
  op: Omit<Download<Params, Needs>, "result">,
): Download<Params, Needs> {
  return { ...op, result: download };
}
