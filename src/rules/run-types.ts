import type { Json, JsonObject } from "./json.js";
import type { Path } from "./paths.js";
import type { Rule } from "./rule.js";

/** Scopes ascend, and each scope's rules are in file-name order. */
export interface RuleStack {
  name: string;
  /** Why a file of it does not compile. Such a stack may lack the rule that refuses, so no run enters it. */
  error?: string | undefined;
  scopes: readonly { number: number; rules: readonly Rule[] }[];
}

export interface RuleRef {
  stack: string;
  scope: number;
  file: string;
}

/** `params` and `input` share parts with the envelope and the rule, so an op must not change them. */
export interface OpCall {
  rule: RuleRef;
  /** The stack being run: `web/canary`, even when the rule came from `web` by fallback. */
  runningStack: string;
  /** Names the rule and which of its visits this is. The same run gives the same keys. */
  key: string;
  target: string;
  /** Every `WITH` key, including `into`, `redact` and `omit`. */
  params: JsonObject;
  input: JsonObject;
}

export interface OpAnswer {
  value: Json;
  /** The default when the rule gives no `into`. With neither, an object is merged at the top level. */
  into?: string;
  /** Merged at the top level. */
  also?: JsonObject;
  failed?: boolean;
}

export interface RunOptions {
  stacks: (name: string) => RuleStack | undefined;
  stack: string;
  scope?: number;
  envelope: JsonObject;
  /** Milliseconds since the Unix epoch. */
  now: () => number;
  uuid: () => string;
  /** For `_grant`: any failure ends the run, a refusal outranks its siblings, and the work budget is small. */
  strict?: boolean;
  /** Called with each path that a rule is about to read. What it throws ends the run. */
  onRead?: ((path: Path) => void) | undefined;
  /** Called once for each rule that fires, when it has finished or failed. */
  onRule?: (rule: RuleRef, target: string | undefined, error: string | undefined) => void;
}

export interface RunResult {
  /** Shares parts with the caller's envelope and with the rules, so it must not be changed in place. */
  envelope: JsonObject;
  failure?: { kind: "error" | "loop" | "too_costly"; message: string; rule?: RuleRef };
  /** In a strict run, all that rules gave to `@grant.res.approval`, and the first that did. */
  approval?: { named: Json[]; by: RuleRef } | undefined;
  /** In a strict run, the rule whose `@grant.res.hold` or `.allow` stands. */
  decidedBy?: RuleRef;
}
