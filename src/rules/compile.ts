import { compileCondition } from "./compile-condition.js";
import { type Compilation, compileRead, compileValue, constant, literalOf, ready } from "./compile-value.js";
import type { Json } from "./json.js";
import { arrayIndexMax } from "./limits.js";
import { parseClauses, SourceError } from "./parse.js";
import type { Path } from "./paths.js";
import { reservedKey, writableParts } from "./reserved.js";
import type { Assignment, Expression, Problem, Rule } from "./rule.js";
import { atOnce, type Sliced } from "./slices.js";
import type { AssignmentNode, ClauseNode, PathNode, Position, SelectionNode, ValueNode } from "./syntax.js";

const singleClauses = new Set(["WHEN", "PRIORITY", "EXEC"]);

interface CompiledRule {
  rule?: Rule;
  problems: Problem[];
}

/**
 * Answers any text with a rule or a located error. `include` gives the text of a file inside the stack, and `stack`
 * matters only to `_sys/boot`, whose rules may write `@route`.
 */
export function compileRule(
  file: string,
  text: string,
  include: (path: string) => string | undefined,
  stack = "",
): CompiledRule {
  return atOnce(compilingRule(file, text, include, stack));
}

/** As `compileRule`. Parsing cannot pause, so a caller may have had it done elsewhere, and give the clauses. */
export function* compilingRule(
  file: string,
  source: string | ClauseNode[],
  include: (path: string) => string | undefined,
  stack: string,
): Sliced<CompiledRule> {
  const problems: Problem[] = [];
  function warn(message: string, at: Position): void {
    problems.push({ file, ...at, severity: "warning", message });
  }
  try {
    const found = { reads: new Set<string>(), comparisons: [], regexCharacters: 0, regexInstructions: 0 };
    const compilation = { stack, include, warn, ...found };
    const clauses = typeof source === "string" ? parseClauses(source) : source;
    return { rule: yield* compileClauses(file, clauses, compilation), problems };
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    return { problems: [...problems, { file, ...error.at, severity: "error", message: error.message }] };
  }
}

function* compileClauses(file: string, clauses: ClauseNode[], compilation: Compilation): Sliced<Rule> {
  const program = { priority: 0, set: [], select: [], setAfterSelect: [], with: [], emit: [] };
  const rule: Rule = { file, params: [], reads: [], comparisons: compilation.comparisons, writes: [], program };
  const seen = new Set<string>();
  for (const clause of clauses) {
    if (seen.has(clause.type) && singleClauses.has(clause.type)) {
      throw new SourceError(`a rule has one ${clause.type}; put each rule in its own file`, clause.at);
    }
    seen.add(clause.type);
    yield* addClause(rule, clause, seen.has("SELECT"), compilation);
  }
  rule.reads = [...compilation.reads];
  return rule;
}

function* addClause(rule: Rule, clause: ClauseNode, afterSelect: boolean, compilation: Compilation): Sliced<void> {
  if (clause.type === "WHEN") rule.program.when = yield* compileCondition(clause.condition, compilation);
  else if (clause.type === "PRIORITY") rule.program.priority = clause.priority;
  else if (clause.type === "EXEC") rule.exec = { target: clause.target, ...clause.targetAt };
  else if (clause.type === "SELECT") {
    for (const node of clause.selections) {
      addSelection(rule, node, compilation);
      yield;
    }
  } else {
    for (const node of clause.assignments) {
      if (clause.type === "WITH") addParameter(rule, node, compilation);
      else if (clause.type === "EMIT") rule.program.emit.push(compileOutput(rule, node, compilation));
      else if (afterSelect) rule.program.setAfterSelect.push(compileOutput(rule, node, compilation));
      else addInput(rule, node, compilation);
      yield;
    }
  }
}

function shown(path: Path): string {
  return path.length > 1 ? `@${path.slice(1).join(".")}` : `.${reservedKey}`;
}

function literalField(node: ValueNode | undefined): { literal?: Json } {
  const literal = literalOf(node);
  return literal === undefined ? {} : { literal };
}

function compileTarget({ path, at }: PathNode, compilation: Compilation): Omit<Assignment, "value"> {
  if (path.some((segment) => typeof segment === "number" && segment > arrayIndexMax)) {
    compilation.warn(`an array index is at most ${arrayIndexMax}; quote the number if it is an object's key`, at);
  }
  const parts = writableParts(path, compilation.stack);
  if (parts[0]?.length === 0) return { path };
  const kept = parts.length === 0 ? "" : `, except for ${parts.map((part) => shown([...path, ...part])).join(", ")}`;
  compilation.warn(`${shown(path)} is read-only, so this write is dropped${kept}`, at);
  return { path, parts };
}

function compileAssignment({ target, value }: AssignmentNode, compilation: Compilation): Assignment {
  const { path, parts } = compileTarget(target, compilation);
  const expression = compileValue(value, compilation);
  return parts ? { path, parts, value: expression } : { path, value: expression };
}

function compileOutput(rule: Rule, node: AssignmentNode, compilation: Compilation): Assignment {
  const { path, at } = node.target;
  rule.writes.push({ path: path.join("."), line: at.line, column: at.column, ...literalField(node.value) });
  return compileAssignment(node, compilation);
}

function addInput(rule: Rule, node: AssignmentNode, compilation: Compilation): void {
  const [{ target }, assignment] = [node, compileAssignment(node, compilation)];
  if (target.path[0] === reservedKey && !assignment.parts) {
    compilation.warn(
      `SET changes only this rule's input; use EMIT for ${shown(target.path)} to take effect`,
      target.at,
    );
  }
  rule.program.set.push(assignment);
}

function addParameter(rule: Rule, { target, value }: AssignmentNode, compilation: Compilation): void {
  const key = target.path.join(".");
  const literal = literalOf(value);
  if (key === "into" && typeof literal === "string" && /^(@|\.?_txc(\.|$))/.test(literal)) {
    compilation.warn("an op's answer never sets an @ field, so it is dropped; EMIT from the answer instead", value.at);
  }
  rule.params.push({ key, ...literalField(value), ...target.at });
  rule.program.with.push({ path: target.path, value: compileValue(value, compilation) });
}

function addSelection(rule: Rule, node: SelectionNode, compilation: Compilation): void {
  const source = compileRead(node.source, compilation);
  const fallback: Expression = node.fallback ? compileValue(node.fallback, compilation) : constant("");
  const value: Expression = (read, context) => {
    const found = read(source) ?? "";
    return found === "" ? fallback(read, context) : ready(found);
  };
  const target = node.target ?? node.source;
  // Passing a fact to the op under its own name writes nothing, so it earns no warning.
  const passesFact = !node.target && !node.fallback && writableParts(source, compilation.stack)[0]?.length !== 0;
  if (!passesFact) rule.writes.push({ path: target.path.join("."), ...target.at });
  const destination = passesFact ? { path: source, parts: [] } : compileTarget(target, compilation);
  rule.program.select.push({ ...destination, source, value });
}
