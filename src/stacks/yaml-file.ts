import {
  CST,
  type Document,
  type ErrorCode,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  parseAllDocuments,
  visit,
} from "yaml";
import type * as z from "zod";
import type { Problem } from "../rules/index.js";
import { stackLimits } from "./limits.js";
import { errorIn } from "./problems.js";

/** Something wrong at an offset into the text. */
interface Fault {
  offset: number;
  message: string;
}

// The parser's own messages quote the text, where someone may have pasted a real secret.
const syntaxMessages: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: "YAML is indented with spaces; replace the tab",
  BAD_INDENT: "the indentation is uneven, or a bracket is not closed",
  BLOCK_AS_IMPLICIT_KEY:
    'a value holds ": ", or the next line is indented too far; write secret:NAME with no space, and put other text in quotes',
  MISSING_CHAR: "a closing quote, a comma, a colon or a space is missing",
  MULTILINE_IMPLICIT_KEY: 'expected "key: value", with a space after the colon',
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no escape; use single quotes",
  BAD_SCALAR_START: "a value that starts with this character needs quotes",
  TAG_RESOLVE_FAILED: "YAML tags (!name) are not supported; put a value that starts with ! in quotes",
  NON_STRING_KEY: "a key must be plain text",
};

/**
 * Reads one YAML document with `schema`. Each problem has its place, and none quotes a value. With `failsafe`
 * scalars, every value is the text as it was typed. With `typedUnder`, those under that key are.
 */
export function readYaml<T>(
  file: string,
  saved: string,
  schema: z.ZodType<T>,
  scalars: "core" | "failsafe" | { typedUnder: string } = "core",
): { value?: T; problems: Problem[] } {
  // Text copied from a web page has no-break spaces, and no name here may hold one.
  const typed = asTyped(saved);
  const text = typed.replaceAll("\u00a0", " ");
  if (text.startsWith("```")) return { problems: [errorIn(file, "this is a Markdown fence; remove the ``` lines")] };
  const tooComplex = complexityFault(text);
  if (tooComplex) return { problems: [errorIn(file, tooComplex)] };

  const lineCounter = new LineCounter();
  const failed = (faults: Fault[]): { problems: Problem[] } => ({
    problems: faults.slice(0, stackLimits.problemsPerFileMax).map((fault) => errorAt(file, fault, lineCounter)),
  });
  const [document, another] = documentsIn(text, scalars === "failsafe" ? scalars : "core", lineCounter);
  if (another)
    return failed([{ offset: another.range[0], message: "a file holds one YAML document; remove this ---" }]);
  const faults = document ? documentFaults(document) : [];
  if (faults.length === 0 && typeof scalars === "object")
    faults.push(...keepAsTyped(document?.get(scalars.typedUnder), typed));
  if (faults.length > 0) return failed(faults);

  let data: unknown;
  try {
    data = document?.toJS({ maxAliasCount: stackLimits.yamlAliasesMax }) ?? {};
    if (data === "" && scalars === "failsafe") data = {};
  } catch {
    return failed([{ offset: 0, message: "an alias (*name) has no anchor, or expands too far; write the values out" }]);
  }
  const parsed = schema.safeParse(data);
  if (parsed.success) return { value: parsed.data, problems: [] };
  return failed(parsed.error.issues.flatMap((issue) => issueFaults(issue, document?.contents)));
}

/** A file's problems are placed one after another, and it is parsed once for them all. */
let lastPlaced: { saved: string; root: unknown; lineCounter: LineCounter } | undefined;

/** A problem of the key or item at `path`, in a file that reads. It is for faults that only other files or the ledger show. */
export function problemAt(file: string, saved: string, path: readonly PropertyKey[], message: string): Problem {
  if (lastPlaced?.saved !== saved) {
    const [text, lineCounter] = [asTyped(saved).replaceAll("\u00a0", " "), new LineCounter()];
    const documents = complexityFault(text) ? [] : documentsIn(text, "failsafe", lineCounter);
    lastPlaced = { saved, lineCounter, root: documents[0]?.contents };
  }
  return errorAt(file, { offset: locate(lastPlaced.root, [...path]), message }, lastPlaced.lineCounter);
}

function asTyped(saved: string): string {
  return saved.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

function documentsIn(text: string, schema: "core" | "failsafe", lineCounter: LineCounter): Document.Parsed[] {
  const options = {
    schema,
    lineCounter,
    prettyErrors: false,
    stringKeys: true,
    uniqueKeys: false,
    resolveKnownTags: false,
  };
  const documents: Document.Parsed[] = parseAllDocuments(text, options);
  return documents.filter((each) => each.errors.length > 0 || !isEmpty(each));
}

function errorAt(file: string, { offset, message }: Fault, lineCounter: LineCounter): Problem {
  const { line, col } = lineCounter.linePos(offset);
  return errorIn(file, message, { line: Math.max(line, 1), column: Math.max(col, 1) });
}

/** Measures the text before a document is built from it: that step recurses, and deep nesting can end the process. */
function complexityFault(text: string): string | undefined {
  const { yamlTokensMax, yamlDepthMax, yamlAliasesMax } = stackLimits;
  const parser = new Parser();
  let [tokens, aliases, previous] = [0, 0, ""];
  for (const token of new Lexer().lex(text)) {
    Array.from(parser.next(token));
    if (token.startsWith("*") && previous !== CST.SCALAR) aliases++;
    previous = token;
    if (++tokens > yamlTokensMax) return `the file is over the limit of ${yamlTokensMax} YAML tokens; shorten it`;
    if (parser.stack.length > yamlDepthMax) return `the file nests over the limit of ${yamlDepthMax} levels`;
    if (aliases > yamlAliasesMax)
      return `the file is over the limit of ${yamlAliasesMax} aliases; write the values out`;
  }
  return undefined;
}

function isEmpty(document: Document.Parsed): boolean {
  return (
    document.contents === null ||
    (isScalar(document.contents) && document.contents.value === null && !document.contents.tag)
  );
}

function documentFaults(document: Document.Parsed): Fault[] {
  // Errors after the first are mostly its echoes.
  const [syntax] = [...document.errors, ...document.warnings];
  if (syntax) {
    const message = syntaxMessages[syntax.code] ?? "this is not valid YAML; check the indentation, colons and quotes";
    return [{ offset: openingQuote(document, syntax.pos[0]) ?? syntax.pos[0], message }];
  }
  const faults: Fault[] = [];
  visit(document, {
    Map(_key, map): void {
      const seen = new Set<string>();
      for (const { key } of map.items) {
        const name = String(key);
        // A schema would pass over this key in silence.
        if (name === "__proto__")
          faults.push({ offset: startOf(key), message: "__proto__ cannot be a key; rename it" });
        if (seen.has(name)) faults.push({ offset: startOf(key), message: `${shown(name)} is repeated; keep one` });
        seen.add(name);
      }
    },
  });
  return faults;
}

/** Makes each value of a mapping the text that was typed, and answers those that cannot be told from something else. */
function keepAsTyped(map: unknown, typed: string): Fault[] {
  return (isMap(map) ? map.items : []).flatMap(({ key, value }) => {
    if (!isScalar(value) || !value.range) return [];
    value.value = value.source;
    const [start, end] = value.range;
    const fault = (message: string): Fault => ({ offset: startOf(key), message: `${shown(String(key))} ${message}` });
    if (typed.slice(start, end).includes("\u00a0"))
      return fault('holds a no-break space; type a plain one, or "\\u00a0" in double quotes');
    const swallowed = start === end && /^ *#\S/.test(typed.slice(start, start + 80));
    return swallowed ? fault("starts with #, which YAML takes for a comment; put it in quotes") : [];
  });
}

/** An unclosed quote is noticed only where its text ends, which may be far from the line to fix. */
function openingQuote(document: Document.Parsed, noticedAt: number): number | undefined {
  let start: number | undefined;
  visit(document, {
    Scalar(_key, scalar): void {
      if (scalar.type?.startsWith("QUOTE") && scalar.range?.[1] === noticedAt) start = scalar.range[0];
    },
  });
  return start;
}

function issueFaults(issue: z.core.$ZodIssue, root: unknown): Fault[] {
  if (issue.code === "unrecognized_keys") {
    return issue.keys.slice(0, stackLimits.problemsPerFileMax).map((key) => ({
      offset: locate(root, [...issue.path, key]),
      message: `${shown(key)} is not allowed; ${issue.message}`,
    }));
  }
  const message = issue.code === "invalid_key" ? `is a name that ${issue.issues[0]?.message}` : issue.message;
  const last = issue.path.at(-1);
  const subject = typeof last === "number" ? `item ${last + 1}` : last === undefined ? "the file" : shown(String(last));
  return [{ offset: locate(root, issue.path), message: `${subject} ${message}` }];
}

/** Where the key or item at `path` starts, or the nearest that the text spells out. */
function locate(root: unknown, path: PropertyKey[]): number {
  let node = root;
  let offset = startOf(root);
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    offset = startOf(pair?.key ?? node, offset);
  }
  return offset;
}

function startOf(node: unknown, otherwise: number = 0): number {
  return (isNode(node) ? node.range?.[0] : undefined) ?? otherwise;
}

/** Names a key only if it reads like a name. One slip of a colon makes a pasted token part of a key. */
function shown(key: string): string {
  return /^([A-Z]?[a-z]{1,14}([_-][a-z]{1,12}){0,2}|[A-Z]{1,14}\d?(_[A-Z]{1,14}\d?){0,5})$/.test(key)
    ? key
    : "this key";
}
