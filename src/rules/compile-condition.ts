import { RE2JS, RE2JSException } from "re2js";
import { toBoolean, toNumber, toText } from "./coerce.js";
import { type Compilation, compileRead, compileValue } from "./compile-value.js";
import type { Json } from "./json.js";
import { regexCharactersMax, regexInstructionsMax } from "./limits.js";
import { cost, Meter } from "./meter.js";
import { SourceError } from "./parse.js";
import { readPath } from "./paths.js";
import type { Comparison, Condition, Reader } from "./rule.js";
import { atOnce, type Sliced } from "./slices.js";
import type { Comparator, ComparisonNode, ConditionNode, MatchNode, PathNode, RegexNode, ValueNode } from "./syntax.js";

const accepts: Record<Comparator, (order: number) => boolean> = {
  "==": (order) => order === 0,
  "!=": (order) => order !== 0,
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

const readNothing: Reader = () => undefined;

export function* compileCondition(node: ConditionNode, compilation: Compilation): Sliced<Condition> {
  yield;
  if (node.type === "compare") return compileComparison(node, compilation);
  if (node.type === "match") return compileMatch(node, compilation);
  if (node.type === "not") {
    const operand = yield* compileCondition(node.operand, compilation);
    return (envelope, context) => {
      context.meter.spend(1);
      return !operand(envelope, context);
    };
  }
  const operands: Condition[] = [];
  for (const operand of node.operands) operands.push(yield* compileCondition(operand, compilation));
  const decisive = node.type === "any";
  return (envelope, context) => {
    for (const operand of operands) if (operand(envelope, context) === decisive) return decisive;
    return !decisive;
  };
}

/** Lets lint try a comparison on the values that its path may have. */
function offerToLint(
  { path, at }: PathNode,
  operator: Comparison["operator"],
  holds: (found: Json | undefined, meter: Meter) => boolean,
  compilation: Compilation,
  literal?: Json,
): void {
  const holdsFor = (value: Json | undefined): boolean => holds(value, new Meter(Number.POSITIVE_INFINITY));
  compilation.comparisons.push({ path: path.join("."), operator, literal, holdsFor, ...at });
}

function refusePaths(node: ValueNode): void {
  if (node.type === "call") node.args.forEach(refusePaths);
  if (node.type === "path") {
    throw new SourceError("a condition compares a path with a literal or a call on literals, never a path", node.at);
  }
}

function orderOfTexts(left: string, right: string, isEquality: boolean, meter: Meter): number {
  if (isEquality) {
    meter.spend(right.length * cost.characterCopied);
    return left === right ? 0 : 1;
  }
  meter.spend(cost.call + (left.length + right.length) * cost.characterEncoded);
  return Buffer.compare(Buffer.from(left), Buffer.from(right));
}

function compileComparison({ left, operator, right }: ComparisonNode, compilation: Compilation): Condition {
  refusePaths(right);
  if (right.type === "literal" && Array.isArray(right.value)) {
    throw new SourceError("a condition cannot compare with an array; join comparisons with ||", right.at);
  }
  const path = compileRead(left, compilation);
  const operand = compileValue(right, compilation);
  const accept = accepts[operator];
  const isFloat = right.type === "literal" && right.isFloat === true;
  const isEquality = operator === "==" || operator === "!=";

  /** The type of `wanted` decides how `found` is read. */
  function order(found: Json | undefined, wanted: Json, meter: Meter): number {
    if (typeof wanted === "boolean") return Number(toBoolean(found)) - Number(wanted);
    if (typeof wanted !== "number") return orderOfTexts(toText(found, meter), toText(wanted, meter), isEquality, meter);
    const number = toNumber(found, meter) ?? 0;
    return (isFloat || !Number.isInteger(wanted) ? number : Math.trunc(number)) - wanted;
  }

  if (right.type === "literal") {
    offerToLint(left, operator, (found, meter) => accept(order(found, right.value, meter)), compilation, right.value);
  }
  return (envelope, context) => {
    context.meter.spend(1 + path.length);
    context.onRead?.(path);
    const wanted = right.type === "literal" ? right.value : atOnce(operand(readNothing, context));
    return accept(order(readPath(envelope, path), wanted, context.meter));
  };
}

function compileRegex({ pattern, at }: RegexNode, compilation: Compilation): RE2JS {
  compilation.regexCharacters += pattern.length;
  if (compilation.regexCharacters > regexCharactersMax) {
    throw new SourceError(`a rule's regexes are at most ${regexCharactersMax} characters in all`, at);
  }
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    throw new SourceError(`${error.message} (regexes use RE2 syntax)`, at);
  }
}

function compileMatch({ left, right }: MatchNode, compilation: Compilation): Condition {
  const path = compileRead(left, compilation);
  const regex = compileRegex(right, compilation);
  const instructions = regex.programSize();
  compilation.regexInstructions += instructions;
  if (compilation.regexInstructions > regexInstructionsMax) {
    throw new SourceError(
      `this rule's regexes need over ${regexInstructionsMax} instructions; simplify them`,
      right.at,
    );
  }
  function matches(found: Json | undefined, meter: Meter): boolean {
    const text = toText(found, meter);
    meter.spend(cost.call + path.length + (text.length + 1) * instructions * cost.characterPerRegexInstruction);
    // `test` builds and keeps a DFA, which can cost several times what was just charged.
    return regex.matcher(text).find();
  }
  offerToLint(left, "=~", matches, compilation);
  return (envelope, { meter, onRead }) => {
    onRead?.(path);
    return matches(readPath(envelope, path), meter);
  };
}
