import { nestingLevelsMax, pathSegmentsMax, ruleFileBytesMax } from "./limits.js";
import { SyntaxError as GrammarError, parse } from "./parser.generated.js";
import { segmentOf } from "./paths.js";
import { reservedKey } from "./reserved.js";
import type { ClauseNode, Position } from "./syntax.js";

/** Something that keeps a rule file from compiling. */
export class SourceError extends Error {
  readonly at: Position;
  constructor(message: string, at: Position) {
    super(message);
    this.at = at;
  }
}

const grammarOptions = {
  nestingLevelsMax,
  pathSegmentsMax,
  reservedKey,
  segmentOf,
  base64: (text: string): string => Buffer.from(text).toString("base64"),
};

export function parseClauses(text: string): ClauseNode[] {
  if (Buffer.byteLength(text) > ruleFileBytesMax) {
    throw new SourceError(`a rule file is at most ${ruleFileBytesMax / 1024} KiB`, { line: 1, column: 1 });
  }
  try {
    return parse(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), grammarOptions);
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    const { line, column } = error.location.start;
    const hint = /['‘’“”]/.test(error.found ?? "") ? ' Strings take straight double quotes (").' : "";
    throw new SourceError(error.message + hint, { line, column });
  }
}
