import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { z } from "zod";
import { describeIssues } from "../../system/issues.js";
import { ProofFailure } from "./failure.js";

/** Room for a receipt of the largest event, with every character escaped. */
export const keptFileBytesMax = 4 * 1024 * 1024;

export function unreadable(file: string, error: unknown): ProofFailure {
  const { code } = error as NodeJS.ErrnoException;
  const cause = { ENOENT: "is missing", EISDIR: "is a folder, not a file" }[code ?? ""] ?? `cannot be read (${code})`;
  return new ProofFailure(`${file} ${cause}; check the path`);
}

/** A small text file as it was written, whatever encoding and line endings a shell, mailer or editor gave it since. */
export async function readKeptFile(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: keptFileBytesMax })).catch((error: unknown) => {
    throw unreadable(file, error);
  });
  if (bytes.length > keptFileBytesMax) {
    throw new ProofFailure(`${file} is over ${keptFileBytesMax} bytes, so it is no checkpoint, key or receipt`);
  }
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const lines = new TextDecoder(encoding)
    .decode(bytes)
    .trim()
    .split(/\r\n?|\n/);
  return `${lines.map((line) => line.trimEnd()).join("\n")}\n`;
}

/** `kind` says what the file should be, such as "a receipt from txco ledger prove". */
export async function readKeptJson<Schema extends z.ZodType>(
  file: string,
  schema: Schema,
  kind: string,
): Promise<z.output<Schema>> {
  const text = await readKeptFile(file);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new ProofFailure(`${file} is not JSON, so it is not ${kind}`);
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new ProofFailure(`${file} is not ${kind}: ${describeIssues(parsed.error)}`);
  return parsed.data;
}
