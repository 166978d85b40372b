import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { JSONVisitor } from "jsonc-parser";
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

/** `JSON.parse` often gives no position, and quotes the text instead. */
async function firstError(text: string): Promise<string> {
  const { printParseErrorCode, visit } = await import("jsonc-parser");
  let found = "";
  const onError: JSONVisitor["onError"] = (code, _offset, _length, line, column) => {
    const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
    found ||= ` at line ${line + 1}, column ${column + 1} (${cause.toLowerCase()})`;
  };
  try {
    visit(text, { onError }, { disallowComments: true });
  } catch {
    // The text is nested more deeply than this parser can follow.
  }
  return found;
}

/** The object that `--input` gives. No error quotes it, since it may hold a secret. */
export async function readJsonInput(given: string = "{}"): Promise<Record<string, unknown>> {
  const text = await textOf(given);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    const source = given === "-" ? "standard input" : given.startsWith("@") ? given.slice(1) : undefined;
    // A shell that was left to read the text has removed its double quotes.
    const unquoted = source === undefined && !text.includes('"');
    const advice = unquoted ? `; put it in single quotes, as in --input '{"id": "42"}'` : "";
    throw usageError(`${source ? `--input: ${source}` : "--input"} is not JSON${await firstError(text)}${advice}`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw usageError(`--input must be a JSON object, as in --input '{"id": "42"}'`);
  }
  return value as Record<string, unknown>;
}
