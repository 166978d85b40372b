import { RuleError, RunError } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import {
  envelopeCharactersMax,
  stepsBetweenPauses,
  stepsPerSlice,
  stepsWithoutPauseMax,
  valueCharactersMax,
  valueLevelsMax,
} from "./limits.js";
import type { Sliced } from "./slices.js";

/** What each kind of work costs, in steps. */
export const cost = {
  /** Copying or comparing text in bulk. */
  characterCopied: 1 / 32,
  /** Turning text into UTF-8, and hashing or encoding that. */
  characterEncoded: 1 / 8,
  /** Parsing, escaping or splitting text. */
  characterParsed: 1 / 2,
  characterOfJson: 1,
  characterPerRegexInstruction: 1 / 2,
  field: 4,
  call: 20,
  rule: 20,
  failure: 300,
  op: 500,
  timeZone: 1500,
} as const;

/** Counts one run's work and bounds the size of what it makes. */
export class Meter {
  private readonly stepsMax: number;
  private steps = 0;
  private stepsAtPause = 0;
  private stepsAtSlice = 0;
  /** An upper bound on the run's growth, so that the envelope is weighed only when it may be too large. */
  private written = 0;

  constructor(stepsMax: number) {
    this.stepsMax = stepsMax;
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.stepsMax) {
      throw new RunError("too_costly", "the run used up its work budget; use fewer rules, loops or large values");
    }
    if (this.steps - this.stepsAtPause > stepsWithoutPauseMax) {
      throw new RunError("too_costly", "this is too much work for one rule; use smaller values, or several rules");
    }
  }

  /** Whether the run must now let other work go first. */
  pauseIsDue(): boolean {
    if (this.steps - this.stepsAtPause < stepsBetweenPauses) return false;
    this.stepsAtPause = this.steps;
    return true;
  }

  /** Whether work that can yield should do so now. */
  sliceIsDue(): boolean {
    if (this.steps - this.stepsAtSlice < stepsPerSlice) return false;
    this.stepsAtSlice = this.steps;
    return true;
  }

  /** Checks a value that is about to be stored `level` levels down, or turned into text. */
  *admitting(value: Json, level = 0): Sliced<number> {
    const size = this.weighPlain(value) ?? (yield* this.weighing(value as Json[] | JsonObject, level));
    this.reserveText(size, cost.characterCopied);
    this.written += size + level * 16;
    return size;
  }

  /** Call this before the text is made or read. */
  reserveText(characters: number, stepsEach: number): void {
    if (characters > valueCharactersMax) throw new RuleError(`a value is over ${valueCharactersMax} characters`);
    this.spend(characters * stepsEach);
  }

  *checkingEnvelope(envelope: JsonObject): Sliced<void> {
    if (this.written <= envelopeCharactersMax) return;
    this.spend(1);
    this.written = yield* this.weighing(envelope, 0);
    if (this.written > envelopeCharactersMax) {
      throw new RunError("too_costly", `the envelope is over ${envelopeCharactersMax} characters`);
    }
  }

  /** Undefined for an array or an object. */
  private weighPlain(value: Json): number | undefined {
    this.spend(1);
    if (typeof value === "string") return value.length + 2;
    if (typeof value === "number" && !Number.isFinite(value)) throw new RuleError("a number is not finite");
    return typeof value !== "object" || value === null ? 4 : undefined;
  }

  /** A shared part counts each time it appears, as it would in JSON. */
  private *weighing(value: Json[] | JsonObject, level: number): Sliced<number> {
    if (level >= valueLevelsMax) throw new RuleError(`a value is nested over ${valueLevelsMax} levels deep`);
    const keys = Array.isArray(value) ? undefined : Object.keys(value);
    if (keys) this.spend(keys.length * cost.field);
    let size = 2;
    for (let index = 0; index < (keys ?? (value as Json[])).length; index++) {
      if (this.sliceIsDue()) yield;
      const key = keys?.[index];
      const part = (value as JsonObject)[key ?? index] ?? null;
      size += key === undefined ? 1 : key.length + 4;
      size += this.weighPlain(part) ?? (yield* this.weighing(part as Json[] | JsonObject, level + 1));
    }
    return size;
  }
}
