import { RuleError, RunError } from "./errors.js";
import type { Json } from "./json.js";
import {
  envelopeCharactersMax,
  stepsBetweenPauses,
  stepsWithoutPauseMax,
  valueCharactersMax,
  valueLevelsMax,
} from "./limits.js";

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

  /** Checks a value that is about to be stored `level` levels down, or turned into text. */
  admit(value: Json, level = 0): number {
    const size = this.weigh(value, level);
    this.reserveText(size, cost.characterCopied);
    this.written += size + level * 16;
    return size;
  }

  /** Call this before the text is made or read. */
  reserveText(characters: number, stepsEach: number): void {
    if (characters > valueCharactersMax) throw new RuleError(`a value is over ${valueCharactersMax} characters`);
    this.spend(characters * stepsEach);
  }

  checkEnvelope(envelope: Json): void {
    if (this.written <= envelopeCharactersMax) return;
    this.written = this.weigh(envelope, 0);
    if (this.written > envelopeCharactersMax) {
      throw new RunError("too_costly", `the envelope is over ${envelopeCharactersMax} characters`);
    }
  }

  /** A shared part counts each time it appears, as it would in JSON. */
  private weigh(value: Json, level: number): number {
    this.spend(1);
    if (typeof value === "string") return value.length + 2;
    if (typeof value === "number" && !Number.isFinite(value)) throw new RuleError("a number is not finite");
    if (typeof value !== "object" || value === null) return 4;
    if (level >= valueLevelsMax) throw new RuleError(`a value is nested over ${valueLevelsMax} levels deep`);
    let size = 2;
    if (Array.isArray(value)) {
      for (const item of value) size += this.weigh(item, level + 1) + 1;
      return size;
    }
    const keys = Object.keys(value);
    this.spend(keys.length * cost.field);
    for (const key of keys) size += key.length + this.weigh(value[key] ?? null, level + 1) + 4;
    return size;
  }
}
