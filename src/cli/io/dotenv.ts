import { isUtf8 } from "node:buffer";
import { parse as parseAsNode } from "dotenv";
import { secretName } from "../../events/names.js";
import { secretBytesMax } from "../../events/secrets.js";
import { type Assignment, type Doubt, doubtsMax, readAssignments } from "./dotenv-syntax.js";
import { CliError } from "./errors.js";

export const dotenvBytesMax = 4 * 1024 * 1024;

export interface DotenvEntry {
  name: string;
  value: Buffer;
  line: number;
}

export interface DotenvOptions {
  /** `node` reads the file as the `dotenv` package does. */
  dialect?: "strict" | "node";
  /** Gives a variable that is empty as an entry, instead of skipping it. */
  keepEmpty?: boolean;
  /** Called only if the file is accepted. */
  warn?: (warning: string) => void;
}

interface Reading {
  assignments: Assignment[];
  doubts: Doubt[];
  warnings?: string[];
}

const lineEnding = /\r\n?|\n/;
/** As dotenvx, SOPS and Ansible Vault write a value. */
const ciphertext = /^(encrypted:|ENC\[AES|\$ANSIBLE_VAULT;)/;

/** Reads a `.env` file, or names every line that stops it, by its number and never by its text. */
export function parseDotenv(bytes: Buffer, { dialect, keepEmpty, warn }: DotenvOptions = {}): DotenvEntry[] {
  if (bytes.length > dotenvBytesMax) {
    throw new CliError("invalid_dotenv", `the file is over the limit of ${dotenvBytesMax} bytes; split it`);
  }
  const text = bytes.toString();
  const reading: Reading = dialect === "node" ? readAsNode(text) : readAssignments(text.split(lineEnding));
  const { assignments, warnings = [] } = reading;
  const doubts = [...linesThatAreNotText(bytes), ...reading.doubts];
  const byName = new Map<string, Assignment>();
  for (const assignment of assignments) {
    const earlier = byName.get(assignment.name);
    const reason = reasonToRefuse(assignment, earlier);
    if (reason) doubts.push({ line: assignment.line, reason });
    else if (!earlier?.value) byName.set(assignment.name, assignment);
  }
  if (doubts.length > 0) throw new CliError("invalid_dotenv", describe(doubts));

  const entries: DotenvEntry[] = [];
  for (const { name, value, line, warning } of byName.values()) {
    if (value === "" && !keepEmpty) warn?.(`line ${line}: ${name} is empty, and is skipped`);
    else entries.push({ name, value: Buffer.from(value), line });
    if (warning) warn?.(`line ${line}: in ${name}, ${warning}`);
  }
  for (const warning of warnings) warn?.(warning);
  return entries;
}

function reasonToRefuse({ name, value }: Assignment, earlier: Assignment | undefined): string | undefined {
  const issue = secretName.safeParse(name).error?.issues[0];
  if (issue) return `the name before = ${issue.message}`;
  if (Buffer.byteLength(value) > secretBytesMax) return `the value is over the limit of ${secretBytesMax} bytes`;
  if (ciphertext.test(value)) {
    return "the value is encrypted; decrypt the file with the tool that wrote it, and pipe that to `txco secrets import -`";
  }
  if (earlier?.value && earlier.value !== value) {
    return `${name} already has another value on line ${earlier.line}; remove one of the two`;
  }
  return undefined;
}

/** The package tells of no line that it cuts or skips, so our own reading finds those. */
function readAsNode(text: string): Reading {
  // The package's other parser takes quadratic time over blank lines.
  const values = new Map(Object.entries(parseAsNode(text, { fast: true })));
  const lines = text.split(lineEnding);
  const ours = readAssignments(lines);
  const differing = ours.assignments.filter(({ name, value, warning }) => warning || values.get(name) !== value);
  const unsure = new Set([...ours.doubts, ...differing].map(({ line }) => line));
  const lineOf = new Map(lines.map((line, index) => [/^\s*(?:export\s+)?([\w.-]+)/.exec(line)?.[1], index + 1]));
  const assignments = [...values]
    .map(([name, value]) => ({ name, value, line: lineOf.get(name) ?? 1 }))
    // Such a name may be the last line of a secret, so it is not shown.
    .filter(({ value, line }) => value !== "" || !unsure.has(line));
  const warning = `${linesNamed([...unsure])}: the dotenv package cuts, skips or reads this unlike other tools; check it`;
  return { assignments, doubts: [], warnings: unsure.size > 0 ? [warning] : [] };
}

function linesThatAreNotText(bytes: Buffer): Doubt[] {
  const isText = (some: Buffer): boolean => isUtf8(some) && !some.includes(0);
  if (isText(bytes)) return [];
  const reason = "this is not UTF-8 text, or holds a NUL; save the file as UTF-8";
  const lines = bytes.toString("latin1").split(lineEnding);
  return lines.flatMap((raw, index) => (isText(Buffer.from(raw, "latin1")) ? [] : [{ line: index + 1, reason }]));
}

/** Gives each line its first reason, and names the lines that share a reason together. */
function describe(doubts: Doubt[]): string {
  const distinct = doubts.sort((a, b) => a.line - b.line).filter(({ line }, at) => line !== doubts[at - 1]?.line);
  const linesByReason = new Map<string, number[]>();
  for (const { line, reason } of distinct.slice(0, doubtsMax)) {
    linesByReason.set(reason, [...(linesByReason.get(reason) ?? []), line]);
  }
  const sentences = [...linesByReason].map(([reason, lines]) => `${linesNamed(lines)}: ${reason}`);
  if (distinct.length >= doubtsMax) sentences.push(`Only the first ${doubtsMax} such lines are named`);
  return sentences.join(". ");
}

function linesNamed(lines: number[]): string {
  return lines
    .sort((a, b) => a - b)
    .map((line) => `line ${line}`)
    .join(", ");
}
