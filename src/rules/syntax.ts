import type { Json } from "./json.js";
import type { Path } from "./paths.js";

// The tree that grammar.peggy builds.

export interface Position {
  line: number;
  column: number;
}

export type PathNode = { type: "path"; path: Path; at: Position };
export type LiteralNode = { type: "literal"; value: Json; isFloat?: boolean; at: Position };
export type CallNode = { type: "call"; name: string; args: ValueNode[]; at: Position };
export type RegexNode = { type: "regex"; pattern: string; at: Position };
export type ValueNode = PathNode | LiteralNode | CallNode;

export type Comparator = "==" | "!=" | "<" | "<=" | ">" | ">=";
export type ComparisonNode = { type: "compare"; left: PathNode; operator: Comparator; right: ValueNode };
export type MatchNode = { type: "match"; left: PathNode; right: RegexNode };
export type ConditionNode =
  | ComparisonNode
  | MatchNode
  | { type: "not"; operand: ConditionNode }
  | { type: "all" | "any"; operands: ConditionNode[] };

export interface AssignmentNode {
  target: PathNode;
  value: ValueNode;
}

export interface SelectionNode {
  source: PathNode;
  target: PathNode | null;
  fallback: ValueNode | null;
}

export type ClauseNode = { at: Position } & (
  | { type: "WHEN"; condition: ConditionNode }
  | { type: "SET" | "WITH" | "EMIT"; assignments: AssignmentNode[] }
  /** `SELECT *` has no selections. */
  | { type: "SELECT"; selections: SelectionNode[] }
  | { type: "PRIORITY"; priority: number }
  | { type: "EXEC"; target: string; targetAt: Position }
);
