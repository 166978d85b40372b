import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { usageError } from "./errors.js";

export const inputFlag = ["--input <json>", "a JSON object; @FILE reads it from a file, and - from stdin"] as const;

/** Windows PowerShell saves UTF-16 with a byte order mark. The decoder drops the mark. */
function decode(bytes: Buffer): string {
  try {
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8", { fatal: true }).decode(
      bytes,
    );
  } catch {
    throw usageError("--input is not UTF-8; save it as UTF-8");
  }
}

async function textOf(given: string): Promise<string> {
  if (given === "-") return decode(await buffer(process.stdin));
  if (!given.startsWith("@")) return given;
  const unreadable = ({ message }: Error): never => {
    throw usageError(`--input cannot be read: ${message}`);
  };
  return decode(await readFile(given.slice(1)).catch(unreadable));
}

/** The object that `--input` gives. No error quotes it, since it may hold a secret. */
export async function readJsonInput(given: string = "{}"): Promise<Record<string, unknown>> {
  const text = await textOf(given);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw usageError(`--input is not JSON; put it in single quotes, as in --input '{"id": "42"}'`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw usageError(`--input must be a JSON object, as in --input '{"id": "42"}'`);
  }
  return value as Record<string, unknown>;
}
