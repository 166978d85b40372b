import { RuleError } from "./errors.js";
import { calling, type RuleFunction } from "./functions/arguments.js";
import { functions } from "./functions/index.js";
import type { Json } from "./json.js";
import { cost } from "./meter.js";
import { SourceError } from "./parse.js";
import type { Path } from "./paths.js";
import type { Comparison, Expression } from "./rule.js";
import type { Sliced } from "./slices.js";
import type { CallNode, PathNode, Position, ValueNode } from "./syntax.js";

/** What is known and gathered while one file compiles. */
export interface Compilation {
  stack: string;
  include: (path: string) => string | undefined;
  warn: (message: string, at: Position) => void;
  reads: Set<string>;
  comparisons: Comparison[];
  regexCharacters: number;
  regexInstructions: number;
}

const shownNameCharactersMax = 40;

export function literalOf(node: ValueNode | undefined): Json | undefined {
  return node?.type === "literal" ? node.value : undefined;
}

export function compileRead(node: PathNode, compilation: Compilation): Path {
  compilation.reads.add(node.path.join("."));
  return node.path;
}

// biome-ignore lint/correctness/useYield: it has the form of the expressions that do yield.
export function* ready(value: Json): Sliced<Json> {
  return value;
}

export function constant(value: Json): Expression {
  return () => ready(value);
}

export function compileValue(node: ValueNode, compilation: Compilation): Expression {
  if (node.type === "call") return compileCall(node, compilation);
  if (node.type === "literal") return constant(node.value);
  const path = compileRead(node, compilation);
  return (read, { meter }) => {
    meter.spend(path.length);
    return ready(read(path) ?? null);
  };
}

function compileInclude(node: CallNode, compilation: Compilation): Expression {
  const file = literalOf(node.args[0]);
  if (typeof file !== "string" || node.args.length !== 1) {
    throw new SourceError('&include takes one quoted file name, as in &include("page.html")', node.at);
  }
  const text = compilation.include(file);
  if (text === undefined) throw new SourceError(`&include: this stack has no file ${JSON.stringify(file)}`, node.at);
  return constant(text);
}

/** A call that can never work is a warning, so that a stack written for a chassis with more functions still loads. */
function alwaysFailing(message: string, node: CallNode, compilation: Compilation): Expression {
  compilation.warn(`${message}; the rule will fail when it runs`, node.at);
  return () => {
    throw new RuleError(message);
  };
}

function compileCall(node: CallNode, compilation: Compilation): Expression {
  if (node.name === "include") return compileInclude(node, compilation);
  const args = node.args.map((arg) => compileValue(arg, compilation));
  const known = functions.get(node.name);
  if (!known)
    return alwaysFailing(`unknown function &${node.name.slice(0, shownNameCharactersMax)}`, node, compilation);
  const [fewest, most] = known.arity;
  if (args.length < fewest || args.length > most) {
    const count = fewest === most ? fewest : `${fewest} or ${most}`;
    return alwaysFailing(`&${node.name} takes ${count} argument${count === 1 ? "" : "s"}`, node, compilation);
  }
  known.prepare?.(node.args.map(literalOf));
  return callOf(known, args, `&${node.name} on line ${node.at.line}`);
}

function callOf(known: RuleFunction, args: Expression[], label: string): Expression {
  return (read, context) => evaluatingCall(known, args, label, read, context);
}

function* evaluatingCall(
  known: RuleFunction,
  args: Expression[],
  label: string,
  ...[read, context]: Parameters<Expression>
): Sliced<Json> {
  context.meter.spend(cost.call + args.length * cost.field);
  const values: Json[] = [];
  for (const arg of args) values.push(yield* arg(read, context));
  if (context.meter.sliceIsDue()) yield;
  try {
    return yield* calling(known, values, context);
  } catch (error) {
    if (error instanceof RuleError) error.message = `${label}: ${error.message}`;
    throw error;
  }
}
