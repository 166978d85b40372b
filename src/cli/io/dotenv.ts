import { isUtf8 } from "node:buffer";
import { secretName } from "../../events/names.js";
import { secretBytesMax } from "../../events/secrets.js";
import { CliError } from "./errors.js";

export const dotenvBytesMax = 4 * 1024 * 1024;

export interface DotenvEntry {
  name: string;
  value: Buffer;
  line: number;
}

const assignment = /^\s*(?:export\s+)?([^\s=]+)\s*=(.*)$/s;
const blankOrComment = /^\s*(#|$)/;
const expansion = /\$[A-Za-z_{($]/;
const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\", $: "$" };
const useSingleQuotes = "to keep the value as it is typed, put it in single quotes";
const notExpanded = `the value holds a $ that some tools expand, and txco does not; ${useSingleQuotes}`;

/**
 * Reads a `.env` file. Dotenv libraries cut a value at `#` and skip lines that they cannot read, which would store a
 * wrong secret in silence. Here a line that could mean two things is refused, by its number and never by its text.
 */
export function parseDotenv(bytes: Buffer): DotenvEntry[] {
  const lines = linesOf(bytes);
  const entries = new Map<string, DotenvEntry>();
  for (let index = 0; index < lines.length; index++) {
    const text = lines[index] ?? "";
    if (blankOrComment.test(text)) continue;
    const line = index + 1;
    const [name, rest] = splitAssignment(text, line);
    const quoted = /^\s*["']/.test(rest) ? quotedValue(rest.trimStart(), lines, line) : undefined;
    const value = Buffer.from(quoted?.value ?? bareValue(rest, line));
    if (value.length === 0) refuse(line, "the value is empty; give it one, or remove the line");
    if (value.length > secretBytesMax) refuse(line, `the value is over the limit of ${secretBytesMax} bytes`);
    const earlier = entries.get(name);
    if (earlier && !earlier.value.equals(value)) {
      refuse(line, `${name} already has another value on line ${earlier.line}; remove one of the two`);
    }
    if (!earlier) entries.set(name, { name, value, line });
    index += quoted?.furtherLines ?? 0;
  }
  return [...entries.values()];
}

function refuse(line: number, reason: string): never {
  throw new CliError("invalid_dotenv", `line ${line}: ${reason}`);
}

function linesOf(bytes: Buffer): string[] {
  if (bytes.length > dotenvBytesMax) {
    throw new CliError("invalid_dotenv", `the file is over the limit of ${dotenvBytesMax} bytes; split it`);
  }
  const lineEnding = /\r\n?|\n/;
  if (isText(bytes)) return bytes.toString().split(lineEnding);
  const rawLines = bytes.toString("latin1").split(lineEnding);
  const index = rawLines.findIndex((raw) => !isText(Buffer.from(raw, "latin1")));
  refuse(index + 1, "this is not UTF-8 text, or holds a NUL; save the file as UTF-8");
}

function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

function splitAssignment(text: string, line: number): [string, string] {
  const [, name, rest] = assignment.exec(text) ?? [];
  // `abc==` is the last line of wrapped base64, whose first line would otherwise pass for the whole value.
  if (name === undefined || rest === undefined || rest.trim() === "=") {
    refuse(line, "expected NAME=value; put a value of several lines in quotes, and start a comment with #");
  }
  const issue = secretName.safeParse(name).error?.issues[0];
  if (issue) refuse(line, `the name before = ${issue.message}`);
  return [name, rest];
}

function bareValue(rest: string, line: number): string {
  // Only ` # ` after at most one word is surely a comment. A passphrase may hold ` #1`.
  const uncommented = /^(\s*[^\s#]\S*|#\S*|)\s+#(?:\s|$)/.exec(rest)?.[1] ?? rest;
  const value = uncommented.trim();
  if (/\s#/.test(uncommented)) {
    refuse(line, "the # could start a comment or be part of the value; put the value in single quotes");
  }
  if (/^[`“”„‘’«]/.test(value)) refuse(line, "the value starts with a backtick or a curly quote; use straight quotes");
  if (expansion.test(value)) refuse(line, notExpanded);
  if (value.endsWith("\\")) refuse(line, `the value ends in a backslash, as if it went on; ${useSingleQuotes}`);
  return value;
}

/** Reads the value that opens at the start of `first`, which is the rest of line number `line`. */
function quotedValue(first: string, lines: string[], line: number): { value: string; furtherLines: number } {
  const quote = first.charAt(0);
  const parts: string[] = [];
  let text: string | undefined = first.slice(1);
  for (; text !== undefined; text = lines[line + parts.length - 1]) {
    const end = closingQuote(text, quote);
    const part = end === -1 ? text : text.slice(0, end);
    if (parts.length > 0 && /^(export )?[A-Z][A-Z0-9_]*=[^=\s]/.test(part)) break;
    parts.push(part);
    if (end === -1) continue;
    if (!/^(\s*$|\s+#)/.test(text.slice(end + 1))) {
      if (parts.length > 1) break;
      refuse(line, "text follows the closing quote; if the value holds a quote, put it in the other kind");
    }
    const raw = parts.join("\n");
    return { value: quote === "'" ? raw : unescaped(raw, line), furtherLines: parts.length - 1 };
  }
  refuse(line, `the quote is not closed before the next NAME= or the end of the file; add the closing ${quote}`);
}

function closingQuote(text: string, quote: string): number {
  for (let at = 0; at < text.length; at++) {
    if (text[at] === quote) return at;
    if (text[at] === "\\" && quote === '"') at++;
  }
  return -1;
}

function unescaped(raw: string, line: number): string {
  if (expansion.test(raw.replace(/\\./gs, " "))) refuse(line, notExpanded);
  return raw.replace(
    /\\(.)/gs,
    (_pair, character: string) =>
      escapes[character] ?? refuse(line, `a backslash starts none of \\n \\r \\t \\" \\\\ \\$; ${useSingleQuotes}`),
  );
}
