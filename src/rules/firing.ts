import { RuleError } from "./errors.js";
import { isObject, type Json, type JsonObject } from "./json.js";
import { merge, type Path, parsePath, readPath, startsWith, withField } from "./paths.js";
import { reservedKey, withoutReservedFields } from "./reserved.js";
import type { Assignment, Context, Reader, Rule } from "./rule.js";
import type { OpAnswer, RuleRef } from "./run-types.js";
import type { Sliced } from "./slices.js";

function parseInto(into: Json | undefined): Path | undefined {
  if (into === undefined || into === null || into === "") return undefined;
  if (typeof into !== "string") throw new RuleError('into must be a quoted path, such as "_result"');
  return parsePath(into.replace(/^@/, `${reservedKey}.`));
}

/** One rule's turn in one scope: `prepare`, then `receive` if it has an op, then `emit`. */
export class Firing {
  readonly rule: Rule;
  readonly ref: RuleRef;
  /** What will be merged into the envelope. */
  output: JsonObject | undefined;
  params: JsonObject = {};
  /** Why the rule stopped. A failed op does not stop it: that failure is data. */
  error: string | undefined;
  opFailed = false;
  private readonly context: Context;
  private input: JsonObject;
  private selected: JsonObject | undefined;
  private into: Path | undefined;
  /** The op's answer at its `into`, apart from `output` because it replaces rather than merges. */
  private placed: JsonObject | undefined;

  constructor(rule: Rule, ref: RuleRef, envelope: JsonObject, context: Context) {
    this.rule = rule;
    this.ref = ref;
    this.input = envelope;
    this.context = context;
  }

  get opInput(): JsonObject {
    return this.selected ?? this.input;
  }

  *prepare(): Sliced<void> {
    const { program } = this.rule;
    const envelope = this.input;
    const read: Reader = (path) => {
      this.context.onRead?.(path);
      return readPath(this.input, path);
    };
    for (const assignment of program.set) {
      this.input = this.write(this.input, assignment, yield* this.evaluate(assignment, read));
    }
    if (program.select.length > 0) yield* this.select(envelope, read);
    for (const assignment of program.setAfterSelect) {
      const value = yield* this.evaluate(assignment, read);
      this.input = this.write(this.input, assignment, value);
      this.selected &&= this.write(this.selected, assignment, value);
      if (readPath(envelope, assignment.path) === undefined) this.output = this.write(this.output, assignment, value);
    }
    for (const assignment of program.with) {
      this.params = this.write(this.params, assignment, yield* this.evaluate(assignment, read));
    }
    if (this.rule.exec) this.into = parseInto(this.params.into);
  }

  *receive(answer: OpAnswer): Sliced<void> {
    const { meter } = this.context;
    const into = this.into ?? parseInto(answer.into);
    yield* meter.admitting(answer.value, into?.length);
    if (into === undefined) this.mergeFromOutside(answer.value);
    else if (into[0] !== reservedKey) this.placed = withField(undefined, into, answer.value, meter);
    this.into = into;
    if (answer.also) {
      yield* meter.admitting(answer.also);
      this.mergeFromOutside(answer.also);
    }
  }

  /** Writes all of its assignments or, if one fails, none. */
  *emit(): Sliced<void> {
    let { output, placed } = this;
    const into = placed && this.into;
    const read: Reader = (path) => {
      this.context.onRead?.(path);
      // What the answer replaced is gone, so the input is no fallback there.
      if (into && startsWith(path, into)) return readPath(placed, path);
      return firstPresent(path, output, placed, this.input);
    };
    for (const assignment of this.rule.program.emit) {
      const value = yield* this.evaluate(assignment, read);
      if (into && startsWith(assignment.path, into)) placed = this.write(placed, assignment, value);
      else output = this.write(output, assignment, value);
    }
    this.output = output;
    this.placed = placed;
  }

  fail(message: string): void {
    this.error = message;
    this.output = withField(this.output, ["error", "message"], message, this.context.meter);
  }

  applyTo(envelope: JsonObject, copies: Set<JsonObject> | undefined): JsonObject {
    const { meter } = this.context;
    const { into, placed, output } = this;
    const base = into && placed ? withField(envelope, into, readPath(placed, into) ?? null, meter) : envelope;
    return output ? merge(base, output, meter, copies) : base;
  }

  private *select(envelope: JsonObject, read: Reader): Sliced<void> {
    this.selected = {};
    for (const selection of this.rule.program.select) {
      const { path, source } = selection;
      const value = yield* this.evaluate(selection, read);
      // Writing a field back onto itself would append its arrays to themselves.
      if (path === source && value === readPath(envelope, path)) {
        this.selected = withField(this.selected, path, value, this.context.meter);
      } else {
        this.selected = this.write(this.selected, selection, value);
        this.output = this.write(this.output, selection, value);
      }
    }
  }

  private mergeFromOutside(value: Json): void {
    if (isObject(value)) this.output = merge(this.output ?? {}, withoutReservedFields(value), this.context.meter);
  }

  private *evaluate(assignment: Assignment, read: Reader): Sliced<Json> {
    const value = yield* assignment.value(read, this.context);
    yield* this.context.meter.admitting(value, assignment.path.length);
    if (this.context.meter.sliceIsDue()) yield;
    return value;
  }

  private write(root: JsonObject | undefined, { path, parts }: Assignment, value: Json): JsonObject {
    const { meter } = this.context;
    if (!parts) return withField(root, path, value, meter);
    return parts.reduce<JsonObject>((written, part) => {
      const kept = readPath(value, part);
      return kept === undefined ? written : withField(written, [...path, ...part], kept, meter);
    }, root ?? {});
  }
}

function firstPresent(path: Path, ...roots: (JsonObject | undefined)[]): Json | undefined {
  for (const root of roots) {
    const value = readPath(root, path);
    if (value !== undefined) return value;
  }
  return undefined;
}
