import assert from "node:assert";
import { toBoolean } from "./coerce.js";
import { Cursor, type Scope } from "./cursor.js";
import { RuleError, RunError } from "./errors.js";
import { Firing } from "./firing.js";
import { isObject, type Json, type JsonObject } from "./json.js";
import { cost, type Meter } from "./meter.js";
import { type Path, readPath, withoutField } from "./paths.js";
import { bootStack, gotoPath, haltPath, routeOp, routePath, verdictPath } from "./reserved.js";
import type { Context, Rule } from "./rule.js";
import type { OpAnswer, OpCall, RuleRef, RunOptions, RunResult } from "./run-types.js";
import type { Sliced } from "./slices.js";
import { Verdict } from "./verdict.js";

const opFailed = "the op failed";

function lastWritten(firings: Firing[], path: Path): Json | undefined {
  return readPath(firings.findLast(({ output }) => readPath(output, path) !== undefined)?.output, path);
}

/** One run's envelope and place, and the steps that change them. `runStack` takes those steps in order. */
export class RunState {
  readonly cursor: Cursor;
  private readonly options: RunOptions;
  private readonly context: Context;
  private readonly verdict = new Verdict();
  private envelope: JsonObject;
  private visits: Map<string, number> | undefined;
  /** Rules whose ops have run but which `onRule` has not heard of. A failing run still reports them. */
  private readonly unreported = new Set<Firing>();
  /** The rule to blame if the run fails now. */
  private current: { rule: Rule; ref: RuleRef } | undefined;

  constructor(options: RunOptions, meter: Meter) {
    this.options = options;
    this.envelope = options.envelope;
    this.cursor = new Cursor(options.stacks);
    this.context = { meter, now: options.now, uuid: options.uuid, onRead: options.onRead };
  }

  matches(rule: Rule, scope: Scope): boolean {
    try {
      this.context.meter.spend(1);
      return rule.program.when?.(this.envelope, this.context) ?? true;
    } catch (error) {
      this.current = { rule, ref: refOf(rule, scope) };
      this.tolerate(error);
      this.current = undefined;
      return false;
    }
  }

  /** Evaluates everything that comes before a rule's op. */
  *prepare(rule: Rule, scope: Scope): Sliced<Firing> {
    const firing = new Firing(rule, refOf(rule, scope), this.envelope, this.context);
    yield* this.attempt(firing, firing.prepare());
    // A rule that stops before its op leaves only its error.
    if (firing.error !== undefined) firing.output = { error: { message: firing.error } };
    return firing;
  }

  callOf(firing: Firing): OpCall {
    this.context.meter.spend(cost.op);
    const { ref, rule, params, opInput } = firing;
    const name = `${ref.stack}/${ref.scope}/${ref.file}`;
    this.visits ??= new Map();
    const visit = (this.visits.get(name) ?? 0) + 1;
    this.visits.set(name, visit);
    const { runningStack } = this.cursor;
    const target = rule.exec?.target ?? "";
    return { rule: ref, runningStack, key: `${name}#${visit}`, target, params, input: opInput };
  }

  called(callers: Firing[], answers: OpAnswer[]): void {
    callers.forEach((firing, index) => {
      firing.opFailed = answers[index]?.failed === true;
      this.unreported.add(firing);
    });
  }

  receive(firing: Firing, answer: OpAnswer | undefined): Sliced<void> {
    assert(answer, "each op call needs an answer");
    return this.attempt(firing, this.take(firing, answer));
  }

  *finish(firing: Firing): Sliced<void> {
    if (firing.error === undefined) yield* this.attempt(firing, this.emit(firing));
    this.report(firing);
  }

  /** Merges a scope's outputs, in file-name order. */
  *merge(firings: Firing[]): Sliced<void> {
    const { meter } = this.context;
    if (this.options.strict) this.verdict.settle(firings, meter);
    const copies = firings.length > 1 ? new Set<JsonObject>() : undefined;
    let merged = this.envelope;
    for (const firing of firings) {
      merged = firing.applyTo(merged, copies);
      if (meter.sliceIsDue()) yield;
    }
    yield* meter.checkingEnvelope(merged);
    this.envelope = merged;
  }

  /** Follows a halt, goto or route, and says whether the run goes on. */
  steer(firings: Firing[]): boolean {
    const { meter } = this.context;
    const goto = lastWritten(firings, gotoPath);
    if (goto !== undefined) this.envelope = withoutField(this.envelope, gotoPath, meter);
    if (toBoolean(lastWritten(firings, haltPath))) return false;
    if (goto !== undefined && goto !== null && goto !== "") {
      this.cursor.jump(goto, "@goto", meter);
      return true;
    }
    if (!firings.some(({ rule, error }) => rule.exec?.target === routeOp && error === undefined)) return true;
    // The caller follows a boot route, since it may name another tenant.
    if (this.cursor.runningStack === bootStack) return false;
    const target = readPath(this.envelope, [...routePath, "to"]) ?? "";
    this.envelope = withoutField(this.envelope, routePath, meter);
    if (target !== "") this.cursor.jump(target, "@route.to", meter);
    return true;
  }

  result(): RunResult {
    const { envelope } = this;
    const { decidedBy, approval } = this.verdict;
    return { envelope, ...(decidedBy && { decidedBy }), ...(approval && { approval }) };
  }

  failure(error: RunError | RuleError): RunResult {
    const { envelope, current } = this;
    const failure = { kind: error instanceof RunError ? error.kind : "error", message: error.message } as const;
    for (const firing of this.unreported) if (firing !== current) this.report(firing);
    if (!current) return { envelope, failure };
    this.options.onRule?.(current.ref, current.rule.exec?.target, error.message);
    return { envelope, failure: { ...failure, rule: current.ref } };
  }

  private report(firing: Firing): void {
    this.unreported.delete(firing);
    const error = firing.error ?? (firing.opFailed ? opFailed : undefined);
    this.options.onRule?.(firing.ref, firing.rule.exec?.target, error);
  }

  private *take(firing: Firing, answer: OpAnswer): Sliced<void> {
    if (answer.failed && this.options.strict) throw new RuleError(opFailed);
    yield* firing.receive(answer);
  }

  private *emit(firing: Firing): Sliced<void> {
    yield* firing.emit();
    if (!this.options.strict) return;
    const verdict = readPath(firing.output, verdictPath);
    if (verdict !== undefined && !isObject(verdict)) throw new RuleError("@grant.res must be an object");
  }

  private *attempt(firing: Firing, work: Sliced<void>): Sliced<void> {
    this.current = firing;
    try {
      this.context.meter.spend(cost.rule);
      yield* work;
    } catch (error) {
      firing.fail(this.tolerate(error));
    }
    this.current = undefined;
  }

  /** Gives the message of an error that stops only its rule, and throws any other. */
  private tolerate(error: unknown): string {
    if (this.options.strict || !(error instanceof RuleError)) throw error;
    this.context.meter.spend(cost.failure);
    return error.message;
  }
}

function refOf(rule: Rule, scope: Scope): RuleRef {
  return { stack: scope.stack, scope: scope.number, file: rule.file };
}
