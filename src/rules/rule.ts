import type { Json, JsonObject } from "./json.js";
import type { Meter } from "./meter.js";
import type { Path } from "./paths.js";
import type { Sliced } from "./slices.js";
import type { Comparator, Position } from "./syntax.js";

export interface Problem extends Position {
  file: string;
  severity: "error" | "warning";
  message: string;
}

/** What a run lends to the expressions that it evaluates. */
export interface Context {
  meter: Meter;
  /** Milliseconds since the Unix epoch. */
  now: () => number;
  uuid: () => string;
  onRead?: ((path: Path) => void) | undefined;
}

/** Where an expression's paths look. */
export type Reader = (path: Path) => Json | undefined;
export type Expression = (read: Reader, context: Context) => Sliced<Json>;
export type Condition = (envelope: JsonObject, context: Context) => boolean;

export interface Assignment {
  path: Path;
  value: Expression;
  /** Given when `path` is protected: only these paths below it are written. */
  parts?: Path[];
}

export interface Selection extends Assignment {
  source: Path;
}

/** A rule's clauses, compiled. */
export interface Program {
  when?: Condition;
  priority: number;
  set: Assignment[];
  /** Empty for `SELECT *`, as for no `SELECT`. */
  select: Selection[];
  setAfterSelect: Assignment[];
  with: Assignment[];
  emit: Assignment[];
}

/** A part of a `WHEN` that tests one path against a literal or a regex. */
export interface Comparison extends Position {
  path: string;
  operator: Comparator | "=~";
  /** What the path is compared with, unless that is a regex. */
  literal?: Json | undefined;
  /** Its outcome when the path has this value. */
  holdsFor: (value: Json | undefined) => boolean;
}

/** One compiled rule file. All but `program` is what the text says, for lint. Paths are dotted, `@x` as `_txc.x`. */
export interface Rule {
  file: string;
  exec?: { target: string } & Position;
  params: ({ key: string; literal?: Json } & Position)[];
  reads: string[];
  comparisons: Comparison[];
  /** What may reach the envelope: `EMIT`, `SELECT`, and a `SET` after a `SELECT`. */
  writes: ({ path: string; literal?: Json } & Position)[];
  program: Program;
}
