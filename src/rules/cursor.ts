import { RunError } from "./errors.js";
import type { Json } from "./json.js";
import { scopesEnteredMax } from "./limits.js";
import type { Meter } from "./meter.js";
import type { Rule } from "./rule.js";
import type { RuleStack, RunOptions } from "./run-types.js";

const targetCharactersMax = 512;

export interface Scope {
  /** The stack that holds the rules, which after a fallback is a parent of the one being run. */
  stack: string;
  number: number;
  rules: readonly Rule[];
}

/** Reads `300` or `stack/300`. */
export function parseTarget(target: Json): { stack: string | undefined; scope: number } | undefined {
  const text = typeof target === "object" ? "" : String(target);
  const match = text.length <= targetCharactersMax && /^(?:(.+)\/)?(\d+)(?:_[^/]*)?$/.exec(text);
  return match ? { stack: match[1], scope: Number(match[2]) } : undefined;
}

/** Where a run is, and which scope it enters next. */
export class Cursor {
  runningStack = "";
  private readonly stacks: RunOptions["stacks"];
  /** The running stack, then each parent that it falls back to. */
  private lineage: RuleStack[] = [];
  private from = 0;
  private entered = 0;

  constructor(stacks: RunOptions["stacks"]) {
    this.stacks = stacks;
  }

  moveTo(stackName: string, scope: number): void {
    this.lineage = [];
    for (let name = stackName; name !== ""; name = name.slice(0, Math.max(0, name.lastIndexOf("/")))) {
      const stack = this.stacks(name);
      if (stack?.error !== undefined) throw new RunError("error", `a file no longer compiles; ${stack.error}`);
      if (stack) this.lineage.push(stack);
    }
    const [nearest] = this.lineage;
    if (nearest === undefined) throw new RunError("error", "the run was sent to a stack that does not exist");
    // A target may come from outside input, so ops are never told a name that nobody deployed.
    this.runningStack = nearest.name;
    this.from = scope;
  }

  /** `origin` names the field that held the target. */
  jump(target: Json, origin: string, meter: Meter): void {
    const parsed = parseTarget(target);
    if (!parsed) throw new RunError("error", `${origin} must be a scope, such as "300" or "stack/300"`);
    meter.spend(String(target).length);
    if (parsed.stack === undefined) this.from = parsed.scope;
    else this.moveTo(parsed.stack, parsed.scope);
  }

  next(meter: Meter): Scope | undefined {
    let next: Scope | undefined;
    for (const { name, scopes } of this.lineage) {
      meter.spend(scopes.length / 8);
      const scope = scopes.find(({ number }) => number >= this.from);
      if (scope && (!next || scope.number < next.number))
        next = { stack: name, number: scope.number, rules: scope.rules };
    }
    if (!next) return undefined;
    if (++this.entered > scopesEnteredMax) {
      throw new RunError("loop", `the run entered over ${scopesEnteredMax} scopes; look for a @goto that loops`);
    }
    this.from = next.number + 1;
    return next;
  }
}
