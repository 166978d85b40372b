export interface Assignment {
  name: string;
  value: string;
  line: number;
  /** Why another tool may read another value here. */
  warning?: string;
}

/** Why a line cannot be taken. The reason never holds the line's text. */
export interface Doubt {
  line: number;
  reason: string;
}

type Value = Pick<Assignment, "value" | "warning">;

/** A file with more is no `.env` file, and is not read further. */
export const doubtsMax = 1000;

const assignment = /^\s*(export\s+)?([^\s=]+)(\s*)=(.*)$/s;
const blankOrComment = /^\s*(#|$)/;
const expansion = /\$[A-Za-z_{($]/;
const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\", $: "$" };
const useSingleQuotes = "to keep the value as it is typed, put it in single quotes";
const notExpanded = `the value holds a $ that some tools expand, and txco does not; ${useSingleQuotes}`;
const notAnAssignment = "expected NAME=value; put a value of several lines in quotes, and start a comment with #";
const twoAssignments =
  "it seems to set several variables; give each its own line, or put the one value in single quotes";

class DoubtfulLine extends Error {}

function refuse(reason: string): never {
  throw new DoubtfulLine(reason);
}

/**
 * Dotenv libraries cut a value at `#` and skip lines that they cannot read, which would store a wrong secret in
 * silence. Here a line that could mean two things is a doubt.
 */
export function readAssignments(lines: string[]): { assignments: Assignment[]; doubts: Doubt[] } {
  const assignments: Assignment[] = [];
  const doubts: Doubt[] = [];
  for (let index = 0; index < lines.length && doubts.length < doubtsMax; index++) {
    const text = lines[index] ?? "";
    if (blankOrComment.test(text)) continue;
    const line = index + 1;
    try {
      const [, exported, name, spaces, rest] = assignment.exec(text) ?? [];
      if (name === undefined || rest === undefined || isBareBase64(text, lines[index - 1])) refuse(notAnAssignment);
      const quote = /^\s*(["'])/.exec(rest)?.[1];
      if (quote === undefined) {
        assignments.push({ name, line, ...bareValue(rest, { exported: Boolean(exported), spaced: Boolean(spaces) }) });
        continue;
      }
      const parts = quotedLines(rest.trimStart(), lines, line);
      index += parts.length - 1;
      assignments.push({ name, line, ...(quote === "'" ? singleQuoted : doubleQuoted)(parts.join("\n")) });
    } catch (error) {
      if (!(error instanceof DoubtfulLine)) throw error;
      doubts.push({ line, reason: error.message });
    }
  }
  return { assignments, doubts };
}

/**
 * Base64 that ends in `=` looks like an empty variable. Skipping it would show a secret as its name and, if it is the
 * end of a wrapped value, store only the first line.
 */
function isBareBase64(text: string, lineBefore = ""): boolean {
  if (/^[^=]*=\s*=\s*$/.test(text)) return true;
  const word = text.trim();
  if (word.length % 4 !== 0 || !/^[A-Za-z0-9+/]*[AEIMQUYcgkosw048]=$/.test(word)) return false;
  const looksEncoded = (some: string, lengthMin: number): boolean =>
    some.length >= lengthMin && /^(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]+$/.test(some);
  return looksEncoded(word.slice(0, -1), 19) || looksEncoded(lineBefore.trimEnd().slice(-40), 40);
}

function bareValue(rest: string, { exported, spaced }: { exported: boolean; spaced: boolean }): Value {
  // Only ` # ` after at most one word is surely a comment. A passphrase may hold ` #1`.
  const uncommented = /^(\s*[^\s#]\S*|#\S*|)\s+#(?:\s|$)/.exec(rest)?.[1] ?? rest;
  const value = uncommented.trim();
  // Without `export`, `host=a port=1` is more likely a connection string than a line of shell.
  const nextAssignment = exported ? /\s[A-Za-z_]\w*=[^=\s]/ : /\s[A-Z_][A-Z0-9_]*=[^=\s]/;
  if (/\s#/.test(uncommented)) {
    refuse("the # could start a comment or be part of the value; put the value in single quotes");
  }
  if (nextAssignment.test(spaced ? value : uncommented)) refuse(twoAssignments);
  if (/^[`“”„‘’«]/.test(value)) refuse("the value starts with a backtick or a curly quote; use straight quotes");
  if (expansion.test(value)) refuse(notExpanded);
  if (value.endsWith("\\")) refuse(`the value ends in a backslash, as if it went on; ${useSingleQuotes}`);
  if (value.includes("#")) {
    return {
      value,
      warning: "the # and what follows it are part of the value, though some tools take them as a comment",
    };
  }
  if (exported && /[\s;]/.test(value)) {
    return { value, warning: "the value is the whole rest of the line, though a shell ends it at a space or ;" };
  }
  return { value };
}

/** What is between the quotes that open at the start of `first`, which is the rest of line number `line`. */
function quotedLines(first: string, lines: string[], line: number): string[] {
  const quote = first.charAt(0);
  const parts: string[] = [];
  let text: string | undefined = first.slice(1);
  for (; text !== undefined; text = lines[line + parts.length - 1]) {
    const end = closingQuote(text, quote);
    const part = end === -1 ? text : text.slice(0, end);
    if (parts.length > 0 && /^(export )?[A-Z][A-Z0-9_]*=[^=\s]/.test(part)) break;
    parts.push(part);
    if (end === -1) continue;
    const after = text.slice(end + 1);
    if (/^(\s*$|\s+#)/.test(after)) return parts;
    if (parts.length > 1) break;
    if (/^;?\s+(export\s+)?\w+=/.test(after)) refuse(twoAssignments);
    refuse("text follows the closing quote; if the value holds a quote, put it in the other kind");
  }
  refuse(`the quote is not closed before the next NAME= or the end of the file; add the closing ${quote}`);
}

function closingQuote(text: string, quote: string): number {
  for (let at = 0; at < text.length; at++) {
    if (text[at] === quote) return at;
    if (text[at] === "\\" && quote === '"') at++;
  }
  return -1;
}

function singleQuoted(value: string): Value {
  if (!value.includes("\\\\")) return { value };
  return { value, warning: "\\\\ is kept as two backslashes, though some tools read it as one" };
}

function doubleQuoted(raw: string): Value {
  if (expansion.test(raw.replace(/\\./gs, " "))) refuse(notExpanded);
  const value = raw.replace(
    /\\(.)/gs,
    (_pair, character: string) =>
      escapes[character] ?? refuse(`a backslash starts none of \\n \\r \\t \\" \\\\ \\$; ${useSingleQuotes}`),
  );
  // Nearly every tool reads `\n` and `\r` as here, but whoever wrote a Windows path did not mean them.
  if (!/\\[^nr]|^([A-Za-z]:|\.\.?)\\/.test(raw)) return { value };
  return { value, warning: `each backslash is read as an escape, though some tools keep it; ${useSingleQuotes}` };
}
