import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type * as z from "zod";
import { describeIssues } from "../../system/issues.js";
import { ProofFailure } from "./failure.js";

/** Room for a receipt of the largest event, with every character escaped. */
const keptFileBytesMax = 4 * 1024 * 1024;

export function unreadable(file: string, error: unknown): ProofFailure {
  const { code } = error as NodeJS.ErrnoException;
  const cause = { ENOENT: "is missing", EISDIR: "is a folder, not a file" }[code ?? ""] ?? `cannot be read (${code})`;
  return new ProofFailure(`${file} ${cause}; check the path`);
}

/** A small text file as it was written, less any byte order mark, CRs and spaces that a mailer or editor added. */
export async function readKeptFile(file: string, bytesMax = keptFileBytesMax): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: bytesMax })).catch((error: unknown) => {
    throw unreadable(file, error);
  });
  if (bytes.length > bytesMax) {
    throw new ProofFailure(`${file} is over ${bytesMax} bytes, so it is no checkpoint, key or receipt`);
  }
  if (bytes.includes(0)) throw new ProofFailure(`${file} is not UTF-8 text; if it is UTF-16, save it again as UTF-8`);
  const lines = new TextDecoder()
    .decode(bytes)
    .trim()
    .split(/\r\n?|\n/);
  return `${lines.map((line) => line.trimEnd()).join("\n")}\n`;
}

/** `complaint` says what the text fails to be, should it not fit. */
export function parseKeptJson<Schema extends z.ZodType>(
  text: string,
  schema: Schema,
  complaint: string,
): z.output<Schema> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new ProofFailure(`${complaint}: it is not one JSON document`);
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new ProofFailure(`${complaint}: ${describeIssues(parsed.error)}`);
  return parsed.data;
}
