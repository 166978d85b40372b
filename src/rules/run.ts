import { RuleError, RunError } from "./errors.js";
import type { Firing } from "./firing.js";
import { stepsMax, strictStepsMax } from "./limits.js";
import { Meter } from "./meter.js";
import { isBuiltInOp } from "./reserved.js";
import type { Rule } from "./rule.js";
import { RunState } from "./run-state.js";
import type { OpAnswer, OpCall, RunOptions, RunResult } from "./run-types.js";
import type { Sliced } from "./slices.js";

/**
 * Runs a stack, yielding each scope's op calls together and taking their answers in the same order. It is a generator
 * so that a live run and a replay, which has the answers in hand, share one core. A yield with no calls is a pause.
 */
export function* runStack(options: RunOptions): Generator<OpCall[], RunResult, OpAnswer[]> {
  const meter = new Meter(options.strict ? strictStepsMax : stepsMax);
  const run = new RunState(options, meter);
  const { strict = false } = options;
  try {
    run.cursor.moveTo(options.stack, options.scope ?? 0);
    for (let scope = run.cursor.next(meter); scope; scope = run.cursor.next(meter)) {
      const matches: Rule[] = [];
      for (const rule of scope.rules) {
        if (meter.pauseIsDue()) yield [];
        if (run.matches(rule, scope)) matches.push(rule);
      }
      if (matches.length === 0) continue;

      const firings: Firing[] = [];
      for (const rule of byPriority(matches)) {
        if (meter.pauseIsDue()) yield [];
        firings.push(yield* pausing(run.prepare(rule, scope), strict));
      }
      const callers = firings.filter(callsOut);
      if (callers.length > 0) {
        const answers = yield callers.map((firing) => run.callOf(firing));
        run.called(callers, answers);
        for (const [index, firing] of callers.entries()) {
          if (meter.pauseIsDue()) yield [];
          yield* pausing(run.receive(firing, answers[index]), strict);
        }
      }
      for (const firing of firings) {
        if (meter.pauseIsDue()) yield [];
        yield* pausing(run.finish(firing), strict);
      }
      if (meter.pauseIsDue()) yield [];
      yield* pausing(run.merge(firings), strict);
      if (!run.steer(firings)) break;
    }
    return run.result();
  } catch (error) {
    if (error instanceof RunError || error instanceof RuleError) return run.failure(error);
    throw error;
  }
}

/** A strict run is decided in the writer, where nothing else can go first. */
function* pausing<Result>(work: Sliced<Result>, strict: boolean): Generator<OpCall[], Result, unknown> {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
    if (!strict) yield [];
  }
}

/** The highest positive `PRIORITY` runs alone. */
function byPriority(matches: Rule[]): Rule[] {
  let top: Rule | undefined;
  for (const rule of matches) if (rule.program.priority > (top?.program.priority ?? 0)) top = rule;
  return top ? [top] : matches;
}

function callsOut({ rule, ref, error }: Firing): boolean {
  return rule.exec !== undefined && error === undefined && !isBuiltInOp(rule.exec.target, ref.stack);
}
