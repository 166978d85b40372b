import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost } from "../meter.js";
import type { Context } from "../rule.js";
import type { Sliced } from "../slices.js";
import { calling, numberArgument, type RuleFunction } from "./arguments.js";
import { codecs } from "./codecs.js";
import { objects } from "./objects.js";
import { strings } from "./strings.js";
import { time } from "./time.js";

function arithmetic(operate: (left: number, right: number) => number): RuleFunction {
  function call([left, right]: Json[], { meter }: Context): number {
    const result = operate(numberArgument(left, meter), numberArgument(right, meter));
    if (!Number.isFinite(result)) throw new RuleError("the result is not a finite number");
    // JSON has no negative zero.
    return result + 0;
  }
  return { arity: [2, 2], call };
}

function nullOnFailure(failing: RuleFunction): RuleFunction {
  function* call(args: Json[], context: Context): Sliced<Json> {
    try {
      return yield* calling(failing, args, context);
    } catch (error) {
      if (!(error instanceof RuleError)) throw error;
      context.meter.spend(cost.failure);
      return null;
    }
  }
  return { arity: failing.arity, call };
}

export const functions: ReadonlyMap<string, RuleFunction> = new Map(
  Object.entries({
    ...codecs,
    ...objects,
    ...strings,
    ...time,
    add: arithmetic((left, right) => left + right),
    sub: arithmetic((left, right) => left - right),
    mul: arithmetic((left, right) => left * right),
    div: arithmetic((left, right) => left / right),
    mod: arithmetic((left, right) => left % right),
    try_json: nullOnFailure(codecs.json),
    try_b64decode: nullOnFailure(codecs.b64decode),
    try_urldecode: nullOnFailure(codecs.urldecode),
    try_get: nullOnFailure(objects.get),
    try_substr: nullOnFailure(strings.substr),
  }),
);
